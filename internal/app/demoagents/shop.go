package demoagents

import (
	"fmt"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
)

// A shop has a few orders, which it forgets when the process ends.
type shop struct {
	mu     sync.Mutex
	orders map[string]*order
}

type order struct {
	item, status string
	won          int
}

const refunded = "refunded"

func newShop() *shop {
	return &shop{orders: map[string]*order{
		"1001": {"a kettle", "delivered", 39000},
		"1002": {"a desk lamp", "shipped", 24000},
	}}
}

func (s *shop) find(m *a2a.Message) []*a2a.Part {
	return s.with(m, func(number string, o *order) string {
		return fmt.Sprintf("Order %s is %s for %d won. Its status is: %s.", number, o.item, o.won, o.status)
	})
}

func (s *shop) refund(m *a2a.Message) []*a2a.Part {
	return s.with(m, func(number string, o *order) string {
		if o.status == refunded {
			return fmt.Sprintf("Order %s has been refunded already.", number)
		}
		o.status = refunded
		return fmt.Sprintf("Refunded %d won for order %s.", o.won, number)
	})
}

// with answers by what do says of the order that the message's data names.
func (s *shop) with(m *a2a.Message, do func(number string, o *order) string) []*a2a.Part {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, part := range m.Parts {
		arguments, _ := part.Data().(map[string]any)
		number := fmt.Sprint(arguments["order"])
		if o := s.orders[number]; o != nil {
			return []*a2a.Part{a2a.NewTextPart(do(number, o))}
		}
	}
	return []*a2a.Part{a2a.NewTextPart("There is no such order. This shop has the orders 1001 and 1002.")}
}
