from streamlof.cli import main

main()
