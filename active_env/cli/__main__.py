from active_env.cli import main

main()
