"""One module for each kind of file that users keep rows in. `upturn.store.readers` chooses among them."""
