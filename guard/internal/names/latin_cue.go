package names

import "strings"

const (
	labelEnd = `[*"']{0,3} ?[:=][ *"'\t]{0,5}\n?$`
	signOff  = `(?:regards|sincerely|thanks|thank you|cheers|best|wishes|yours|truly|faithfully|warmly|thx|love|` +
		`respectfully|in advance|thanks again)`
)

var (
	latinBefore = newCues(
		cue{against, `(?i)\b` + things + `(?:'s)?[ _]?name(?: is |` + labelEnd + `)$`},
		// Titles and labels.
		cue{certain, `\b(?:(?:Mrs?|Ms|Mx|Dr|Prof|Rev|mrs?|MRS?)\.?|(?:dr|ms)\.|Miss|Professor|Sir|Madam) $`},
		cue{certain, `(?i)\b(?:my|his|her|their|whose) (?:full |first |last |sur)?name(?: is|'?s| was),? $`},
		cue{certain, `\b` + strings.ReplaceAll(personLabel, " ?", "[ _]?") + `(?:` + labelEnd + `| is $)`},
		cue{strong, `\b` + roleLabel + labelEnd + `|\b` + personLabel + `,? $`},
		// Phrases that little but a name can follow.
		cue{strong, `(?i)\b` + signOff + `[,.!]? ?\n{1,2}[ -]{0,3}$`},
		cue{strong, `(?i)\b(?:name (?:is|was|of|should be|should read)|name's|under the name|on behalf of|` +
			`payable to|addressed to|signed (?:for )?by(?: an?)?|c/o|attn\.?|i am called|` +
			`(?:i am|i'm|im|this is) (?:his|her) [a-z]{3,12},?|` +
			`(?:someone|somebody|man|woman|lady|guy|person|agent|rep) (?:called|named)|` +
			`(?:spoke|spoken|speak|speaking|talked|talk|talking|chatted|chatting|dealt) (?:to|with)) $`},
		cue{strong, `(?i)\b` + anyOf(englishRelations) + `(?: is| named| called)?(?:,? | \()$`},
		// Roles, introductions and greetings.
		cue{good, `(?:` + anyOf(koreanRoles) + `|영문 ?(?:명|이름))[은는이]? $`},
		cue{good, `(?i)\b` + anyOf(englishRoles) + `(?: is| was)?(?:,? | \()$`},
		cue{good, `(?i)\bname(?:` + labelEnd + `| on (?:the )?[a-z]{3,12}(?: is|:)? | (?:to|from) )$`},
		cue{good, `(?i)\b(?:i am|i'm|im|this is|it's|its|call me|go by|goes by|known as|` +
			`named|dear|tell|told|ask|asked|ask for|(?-i:under)|` +
			`(?:helped|served|assisted|placed|booked|seen|handled) by|(?:book|booked|appointment|session) with|` +
			`(?:belongs|assigned|registered|made out|transferred|reassigned?) to|` +
			`(?:booking|reservation|booked|table|appointment|ticket)(?: is)? for) $`},
		cue{good, `(?i)\b(?:hi|hello|hey|birthday|morning|afternoon|` + signOff + `)[,!]? $`},
		// What is done to people, but to firms as well.
		cue{fair, `(?i)\b(?:call|called|email|text|contact|invite|add|remove|notify|pay|cc|thank|meet|met|name|paid|` +
			`signed,|(?:sent?|transfer|wired?) [$£€]?\d[\d,.]{0,8} to) $`},
		cue{fair, `(?i)\b(?:from|to|cc)` + labelEnd + `|(?:^|[.!?\n] ?)(?:--?|~) ?$|(?:님|고객|담당자?|이름[은이]?) $`},
		cue{slight, `(?i)\b` + anyOf(`for to with by from is was has as can could did does will if that when and but
			says lists`) + ` $`},
		cue{slight, `[A-Z][a-z]{1,16}(?:,| and| &| or) $|(?:^|[.!?] |\n)$`},
		// What stands before things and places.
		cue{against, `(?i)\b` + anyOf(`the an? my your our these those new san santa saint st\.? fort port lake mount
			los las`) + ` $`},
		cue{-fair, `(?i)\b(?:in|at|on|near|via|using|bought|ordered|visit|visiting) $`},
	)
	latinAfter = newCues(
		cue{never, `[@_\d=]|\(\)|[./][a-z]{2}|/\d|,? [A-Z]{2} \d{5}|\.? (?:Blvd|Ave|St|Rd)\b`},
		cue{strong, ` ?(?:님|씨|고객님)`},
		cue{fair, `(?i) (?:here[,.!]|here (?:from|again|with)|speaking\b)`},
		cue{fair, `(?i) (?:said|says|told|asked|promised|called|phoned|emailed|mentioned|wrote|passed away)\b`},
		cue{fair, `(?i) (?:from|in) (?:your|our|accounts|accounting|billing|sales|support|hr|finance)\b`},
		cue{fair, `(?i),? (?:who|jr|sr|phd|md|aged?|born|dob)\b|,? [(<]?[\w.]{1,32}@|에게|한테|입니다|인데`},
		cue{against, ` & [A-Z][a-z]{2,12}'s|'s (?:\d{3}|Club|Jr)\b`},
		cue{against, `(?:'s)? (?:album|concert|tour|movie|film|novel)s?\b| (?:tickets|gift card|outlet|store)\b`},
		cue{slight, `'s\b|(?i) (?:and (?:i|me)|is my|is our)\b|,? (?:(?:but|and|because|as|so) )?(?:she|he|his|her)\b`},
	)
	// introduced is a cheap test for the few cues after which an unknown word in lower case may be a name.
	introduced = []string{
		"is ", "'s ", ": ", ":", ". ", "mr ", "mrs ", `"`, "=",
		"im ", "i'm ", "i am ", "its ", "names ", "for ", "under ",
	}
	// months are given names too.
	months = strings.Fields("april may june august jan")
	// reversed goes on from a family name to the given name, as in "Doe, Jane" and "DOE/JANE".
	reversed = compile(`, |/`)
)
