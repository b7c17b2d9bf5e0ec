from transformer_cli.cli.app import main

main()
