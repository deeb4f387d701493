// Swagger UI's style sheet has a dark theme, but does not ask what the reader prefers.
document.documentElement.classList.toggle("dark-mode", matchMedia("(prefers-color-scheme: dark)").matches);
