from surfgrade.cli import main

main()
