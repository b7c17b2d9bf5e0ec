# Reverse a sequence of digits. The model must first work out where the source ends.
# The task brings its own settings: `transformer-cli configs reverse --format json` shows them.
task:
  name: reverse
