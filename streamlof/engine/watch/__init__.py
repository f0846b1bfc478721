"""Monitor's kernels: cheap watchers of each field, and the incidents that they raise."""
