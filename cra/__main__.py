from cra.cli.main import main

main()
