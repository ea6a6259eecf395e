"""What `jaxops.numpy` and `jaxops.scipy` share: each is a module of JAX's, with our ops in it."""
