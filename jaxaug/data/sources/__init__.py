"""Where examples come from. Each source gives random access to encoded images and their targets."""
