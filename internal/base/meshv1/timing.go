package meshv1

import "google.golang.org/protobuf/types/known/timestamppb"

// Start notes that the call is being made. One that another worker has left running keeps its start.
func (c *Call) Start() {
	if c.GetTiming() == nil || c.GetTiming().GetEnded() != nil {
		c.Timing = &Timing{Started: timestamppb.Now()}
	}
}

// End notes that the call is over.
func (c *Call) End() {
	c.Timing = &Timing{Started: c.GetTiming().GetStarted(), Ended: timestamppb.Now()}
}
