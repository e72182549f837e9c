from evrt.cli import main

main()
