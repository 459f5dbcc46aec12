package usage

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Seal gives the charges that have no id one, with the turn's owner, and returns the list. part tells
// them from the turn's others, and has to be the same whenever the step is delivered.
func Seal(env *meshv1.Envelope, part string, charges []*meshv1.Charge) []*meshv1.Charge {
	// A task's id may be used again once the task is gone.
	life := Day(env.GetSubmittedAt().AsTime())
	if created := env.GetTask().GetCreatedAt(); created != nil {
		life = created.AsTime()
	}
	for _, c := range charges {
		if c.GetId() != "" {
			continue
		}
		c.Id = subjects.ID(env.GetTaskId(), life.Format(time.RFC3339Nano), env.GetTurn(), part, c.GetModel())
		c.Tenant = env.GetTenant()
		c.User = env.GetUser()
		c.TaskId = env.GetTaskId()
		c.Began = cmp.Or(env.GetFirst().GetSubmittedAt(), env.GetSubmittedAt())
	}
	return charges
}

// Day returns the start of the day that a budget counts a moment in: midnight UTC.
func Day(t time.Time) time.Time { return t.UTC().Truncate(24 * time.Hour) }

// Total returns what a task had used before, with the charges added, or nil if that is nothing.
func Total(before *sluicev1.Usage, charges []*meshv1.Charge) *sluicev1.Usage {
	if len(charges) == 0 {
		return before
	}
	total := &sluicev1.Usage{InputTokens: before.GetInputTokens(), OutputTokens: before.GetOutputTokens()}
	for _, c := range charges {
		total.InputTokens += c.GetInputTokens()
		total.OutputTokens += c.GetOutputTokens()
	}
	return total
}
