"""What configure_awx.yml sets up in AWX: objects.yml, expanded for one site into calls of awx.awx modules."""
