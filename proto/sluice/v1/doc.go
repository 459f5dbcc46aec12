// Package sluicev1 is Sluice's wire contract: the generated protobuf types, their JSON
// form, and the fold that turns a task's events into its snapshot.
//
// Submit, Event, Task and the API messages are for applications. Envelope and what it
// holds belong to the services; they are versioned because they are stored.
package sluicev1
