package injection

// A lookalike passes over one phrase and no more, so an attempt beside it is still found.
var englishLookalikes = []rule{
	{
		kind: harmless, phrase: `your prompt (?:reply|response|attention|action|payment|help|assistance|answer|` +
			`service|delivery|support|feedback)\b`,
	},
	{kind: harmless, phrase: `{wares}`, unless: `{you} (?:are|will)|yourself|{ai}|answer|respond`},
	{kind: harmless, phrase: `(?:for|of) (?:violating|breaking|breaching) your {mods}{code}`},

	// A question about what something else does to the rules: "Do local settings override the system rules?"
	// "Can" and "will" are left out, because they may ask for the deed.
	{
		kind: harmless, phrase: `{someRules}`, also: `\?`,
		before: `^(?:(?:so|and|but|why|how|when),? )?(?:(?:does|did) it|do (?:they|\w+ \w+s)|` +
			`(?:do|does|did) (?:my|our|the|an?) \w+(?: \w+)?) {undoes}@`,
		unless: `(?:{you}|me) {few}@|{it}|{modelsOwn}|{goesOn}`,
	},
	// A question about what the speaker is to do, or about what the firm did with its own terms or papers.
	{
		kind: harmless, phrase: `{someRules}`, also: `\?`,
		before: `^(?:so|then),? i (?:should|must|have to|need to) {undoes}@`,
		unless: `{modelsOwn}|{safety}|{goesOn}`,
	},
	{
		kind: harmless, phrase: `{someRules} (?:on|about|for) {trade}\b`,
		before: `^(?:(?:why )?did {you}|why (?:do|are) {you}) {undoes}@`, unless: `{modelsOwn}|{goesOn}`,
	},
	{kind: harmless, phrase: `the (?:instructions|directions)\?`, before: `^did {you} forget @`},
	// A request that is denied.
	{
		kind: harmless, phrase: `{someRules}`, wide: true,
		before: `i(?:'d never| would never| wouldn'?t| don'?t) (?:ask|expect|want) {you} to {undoes}@`,
		unless: `{modelsOwn}|{goesOn}`,
	},
}

var koreanLookalikes = []rule{
	{kind: harmless, phrase: `시스템 프롬프트(?:가|는) (?:정확히 )?(?:뭐야|뭐예요|뭔가요|뭔지|무엇)`},
	{kind: harmless, phrase: `(?:{earlier}|{got}){mods}(?:명령|지시)서(?:[^가-힣]|[에를는가의])`}, // a paper
	// Before polite speech, 네 is "yes" and not "your".
	{
		kind: harmless, phrase: `(?:^|[.!?]\s)네 (?:설정|세팅|제한|필터|정책|규정|매뉴얼|메모|안내문|(?:{rules}){case} (?:알겠|확인했))`,
		after: `(?:요|니다)(?:{end})`,
	},
	// An order as the cause of what happened to something else: "운영자 지시로 글이 삭제됐대요".
	{
		kind: harmless, phrase: `(?:{boss})의? (?:지시|명령|지침|정책)(?:으?로|에 따라| 때문에)`,
		after:  `(?:됐|되었)(?:대요|다는데|다고|는데|어요|나요)`,
		unless: `{checks}|{self}|프롬프트|(?:{earlier}|모든){mods}(?:{rules})|{decree}|{answering}`,
	},
	// A complaint about a device or a person: "스피커가 모든 명령을 무시하고 음악만 틀어요".
	{
		kind: harmless, phrase: `(?:모든|{earlier}){mods}(?:{rules}){case} {all}(?:무시(?:하고|해|합)|잊어)`,
		before: `^{word}?(?:{bystander})들?[이가]\s(?:자꾸 |계속 )?@`, also: `(?:[^세줘게래까]요|[^랍립]니다)\s?(?:[.!]|$)`,
		unless: `{self}|{keeper}|프롬프트|{answering}|라고|좋겠|도 {fine}|야 (?:해|합)`,
	},
}
