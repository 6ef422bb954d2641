"""Recording what commands do to git repositories, and taking it back."""
