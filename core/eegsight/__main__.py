from eegsight.cli.main import main

main()
