"""Whatever people, tools and models really send."""
