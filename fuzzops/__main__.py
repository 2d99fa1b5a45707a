from fuzzops.cli import main

raise SystemExit(main())
