from milrel.cli import main

main()
