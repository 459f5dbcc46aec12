package guard_test

import (
	"context"
	"fmt"
	"log"

	"github.com/sluice/sluice/guard"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func ExampleGuard_Check() {
	g, err := guard.New(&guard.Policy{
		SensitiveInfo: &guard.SensitiveInfo{Types: "all"},
		Regex:         []guard.RegexRule{{ID: "employee-id", Pattern: `EMP-\d{6}`}},
	}, guard.Options{PIIAction: guard.Mask, RegexAction: guard.Mask, MaskReplacement: "<{type}>"})
	if err != nil {
		log.Fatal(err)
	}
	v, err := g.Check(context.Background(), &sluicev1.Message{Parts: []*sluicev1.Part{
		sluicev1.TextPart("메일은kim@example.com으로 주세요"),
		sluicev1.DataPart([]byte(`{"owner": "EMP-１２３４５６", "n": 1}`)),
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(v.Action, v.Parts[0].GetText(), string(v.Parts[1].GetData()))
	// Output: mask 메일은<EMAIL_ADDRESS>으로 주세요 {"owner": "<employee-id>", "n": 1}
}

func ExampleGuard_Stream() {
	g, err := guard.New(&guard.Policy{SensitiveInfo: &guard.SensitiveInfo{Types: "all"}},
		guard.Options{Side: guard.Output, PIIAction: guard.Mask, Stream: true, Eager: true})
	if err != nil {
		log.Fatal(err)
	}
	show := func(segments []guard.Segment, err error) {
		for _, segment := range segments {
			fmt.Printf("%q\n", sluicev1.Text(segment.Parts))
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, s := context.Background(), g.Stream(0)
	for _, chunk := range []string{"Write to kim@exa", "mple.com today"} {
		show(s.Write(ctx, sluicev1.TextPart(chunk)))
	}
	show(s.Close(ctx))
	fmt.Println(s.Verdict().Action)
	// Output:
	// "Write to "
	// "[REDACTED] "
	// "today"
	// mask
}
