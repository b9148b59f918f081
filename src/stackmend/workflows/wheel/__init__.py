"""`stackmend wheel`: filling a wheelhouse, from requirements or from a lock."""
