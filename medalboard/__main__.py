from medalboard.cli import main

raise SystemExit(main())
