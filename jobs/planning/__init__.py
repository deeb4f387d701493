"""From what was asked for (a JobSpec) to what will run where (a Plan). Pure."""
