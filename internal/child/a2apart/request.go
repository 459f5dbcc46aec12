package a2apart

// FromSluice is a key of the metadata of a request that starts a task. It tells a Sluice that its caller is
// another, which speaks for many users and tasks. So the message answers no pause, even if it is only a yes, and
// the task has no user memory.
const FromSluice = "fromSluice"
