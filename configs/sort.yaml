# Sort up to 20 digits. The model must count how often each one occurs.
# The task brings its own settings: `transformer-cli configs sort --format json` shows them.
task:
  name: sort
