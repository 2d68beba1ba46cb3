"""Work that has been done, stored by what it depends on."""
