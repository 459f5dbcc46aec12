// Package sluicev1 is Sluice's wire contract: the generated protobuf types, their JSON
// form, and the fold that turns a task's events into its snapshot.
package sluicev1
