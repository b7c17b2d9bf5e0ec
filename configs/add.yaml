# Add two numbers of up to 6 digits, written the usual way round.
# The task brings its own settings: `transformer-cli configs add --format json` shows them.
# Try: transformer-cli decode add "9 5 + 7"
task:
  name: add
