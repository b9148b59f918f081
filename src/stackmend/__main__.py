from stackmend.cli.main import main

main()
