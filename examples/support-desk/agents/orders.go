package main

import (
	"context"
	"iter"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

const returnDays = 30

type order struct {
	item, status, parcel string
	price                int
	daysSinceDelivery    int
	email, phone         string
}

// The customers are made up. A real agent would show an order only to its owner, whom
// Sluice names in the message's metadata.
var orders = map[string]order{
	"A-1001": {"desk lamp", "shipped", "P-7731", 24, 0, "jane.doe@example.com", "+1 202-555-0143"},
	"A-1002": {"kettle", "delivered", "P-7690", 39, 6, "hong.gildong@example.com", "010-2345-6789"},
	"A-1003": {"rain coat", "delivered", "P-7012", 120, 45, "john.roe@example.com", "+1 202-555-0178"},
}

var (
	orderNumber  = regexp.MustCompile(`A-\d+`)
	koreanStatus = map[string]string{"packing": "포장 중", "shipped": "배송 중", "delivered": "배송 완료"}
)

// numberIn returns the number of the order that a text names, by itself or by its customer's phone.
func numberIn(text string) string {
	if number := orderNumber.FindString(text); number != "" {
		return number
	}
	for number, o := range orders {
		if strings.Contains(text, o.phone) {
			return number
		}
	}
	return ""
}

// lookUpOrder answers with an order's record, personal data and all. Without a number
// that it knows, it leaves its task waiting for one.
func lookUpOrder(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		if call.StoredTask == nil && !yield(a2a.NewSubmittedTask(call, call.Message), nil) {
			return
		}
		number := numberIn(textOf(call.Message))
		o, ok := orders[number]
		if !ok {
			question := say(call, "What is the order number? It looks like A-1001.", "주문 번호를 알려 주세요. A-1001 같은 모양입니다.")
			if number != "" {
				question = say(call, "There is no order %s. What is the right number?", "%s 주문은 없습니다. 번호를 다시 알려 주세요.",
					number)
			}
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateInputRequired,
				a2a.NewMessageForTask(a2a.MessageRoleAgent, call, question)), nil)
			return
		}
		answer := a2a.NewArtifactEvent(call,
			say(call, "Order %[1]s (%[2]s) is %[3]s. We will reach you at %[5]s or %[6]s.",
				"주문 %[1]s(%[2]s)은 %[4]s 상태입니다. 안내는 %[5]s 또는 %[6]s 으로 보내 드립니다.",
				number, o.item, o.status, koreanStatus[o.status], o.email, o.phone),
			a2a.NewDataPart(map[string]any{
				"schema": "desk.order.v1", "order": number, "item": o.item, "status": o.status, "parcel": o.parcel,
				"price": o.price, "daysSinceDelivery": o.daysSinceDelivery, "email": o.email, "phone": o.phone,
			}))
		answer.LastChunk = true
		if yield(answer, nil) {
			yield(a2a.NewStatusUpdateEvent(call, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

// checkReturn reads the order that an earlier step found, and answers with a message.
func checkReturn(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for _, part := range call.Message.Parts {
			o, ok := part.Data().(map[string]any)
			if !ok || o["schema"] != "desk.order.v1" {
				continue
			}
			days, _ := o["daysSinceDelivery"].(float64)
			answer := say(call, "Yes, %s can be returned for another %.0f days.", "네, %s 주문은 앞으로 %.0f일 동안 반품할 수 있습니다.",
				o["order"], returnDays-days)
			if o["status"] != "delivered" {
				answer = say(call, "%s can be returned once it has been delivered.", "%s 주문은 배송이 끝난 뒤에 반품할 수 있습니다.",
					o["order"])
			} else if days > returnDays {
				answer = say(call, "No, %s was delivered more than %d days ago.", "%s 주문은 받으신 지 %d일이 지나 반품할 수 없습니다.",
					o["order"], returnDays)
			}
			yield(a2a.NewMessage(a2a.MessageRoleAgent, answer), nil)
			return
		}
		yield(nil, a2a.NewError(a2a.ErrInvalidParams, "the message holds no desk.order.v1"))
	}
}
