package a2apart

// StartsTask is a key of a request's metadata. It tells a Sluice that the message answers no pause, even if
// it is only a yes. Otherwise a word that one task sends a child could approve what another waits for there.
const StartsTask = "startsTask"
