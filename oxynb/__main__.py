from oxynb.cli.main import main

raise SystemExit(main())
