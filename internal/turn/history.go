package turn

import "github.com/sluice/sluice/internal/base/meshv1"

// TakeResentHistory gives a task the history that came with its message, as far as the input policy
// has let it through. With none, the task reads the stored one.
func TakeResentHistory(env *meshv1.Envelope, history []*meshv1.Exchange) {
	if len(history) > 0 {
		env.History = history
		env.HistoryResent = true
	}
}

// TakeStoredHistory gives a turn its conversation's history, unless it has brought its own.
func TakeStoredHistory(env *meshv1.Envelope, history []*meshv1.Exchange) {
	if !env.GetHistoryResent() {
		env.History = history
	}
}

func resentHistory(env *meshv1.Envelope) []*meshv1.Exchange {
	if !env.GetHistoryResent() {
		return nil
	}
	return env.GetHistory()
}

// dropHistory is for a turn that will not read it again. A pause keeps one that the store cannot give back.
func dropHistory(env *meshv1.Envelope, paused bool) {
	if !paused || !env.GetHistoryResent() {
		env.History = nil
		env.HistoryResent = false
	}
}
