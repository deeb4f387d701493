"""What a lab's admins do, apart from sharing out GPUs: people, pauses and members' jobs."""
