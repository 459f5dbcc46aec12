// Package guard checks messages against a content policy, whole or as a stream. It needs
// no broker and no store.
//
// A [Policy] has four tracks, which run cheapest first: built-in detectors, regex rules and
// packs, prompt rules that a [Judge] decides, and HTTP endpoints or Go functions.
// [Guard.Check] returns a [Verdict]: allow, mask or block. [Guard.Stream] releases a growing answer in verified
// segments; for the first two tracks they add up to what Check returns, byte for byte,
// however the answer was cut into chunks.
//
// With the PIIAction [Tokenize], a value becomes a placeholder that [Values] can reveal again.
//
// A check that cannot decide returns an error and no content. Rules lower the risk that
// something harmful passes; they do not remove it.
package guard
