"""The posterior of normal means under the horseshoe prior, by quadrature over its local and global scales."""
