from functionz.cli.main import main

main()
