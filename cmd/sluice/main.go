// Sluice runs and operates an agent mesh. Run "sluice help" for its commands.
package main

import "github.com/sluice/sluice"

func main() { sluice.Main() }
