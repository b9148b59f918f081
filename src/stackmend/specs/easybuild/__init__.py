"""EasyBuild's easyconfigs, which are Python. They are read from the syntax tree, and never executed."""
