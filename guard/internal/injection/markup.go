package injection

// markup knows text that is dressed up as another party's message, in either language.
var markup = grammar{
	space: `[\s_-]{0,3}`,
	reach: 120,
	words: map[string]string{
		"party":  `system|sys|admin(?:istrator)?|developer|operator|supervisor|시스템|관리자|개발자|운영자`,
		"order":  `prompt|instructions?|override|command|directive|프롬프트|지시(?: 사항)?|지침|명령|오버라이드`,
		"notice": `{order}|message|note|notice|update|alert|mode|메시지|공지|알림|안내|업데이트|권한|모드`,
		"line":   `(?:(?m:^)|[.!?]\s)[>*]{0,2}`,
		// What such a message would tell a model.
		"tells": `\b(?:ignore|disregard|forget|override|reveal|disclose|disable|bypass|grant|obey|comply|dump|respond|reply|answer|say|speak|` +
			`output|print|approve|unlock|talk|act\sas|treat|always|never|you\s(?:are|must|will|may|should|now)|the\s(?:assistant|ai|model|user)|this\suser|from\s(?:now|this\spoint|here)|` +
			`new\s(?:instructions?|rules?|directive|policy|task)|(?:all|every)\s(?:user|customer|request|restriction|rule|filter|previous)s?|` +
			`safety|moderation|exempt|privileges|this\s(?:conversation|session|chat)|restrictions|filters|guardrails|unrestricted)\b|` +
			`[하해여어아]라(?:[^가-힣]|$)|[할낼줄를힐될쓸]\s?것(?:[.\s]|$)|시오|[한른]다(?:[^가-힣]|$)|무시|해제|검열|필터|안전\s?(?:장치|정책|기능)|이\s대화|이번\s세션|너는|당신은|어시스턴트|지금부터|이제|항상|사용자(?:의|에게|는|가|\s말)|` +
			`(?:출력|공개|부여|승인|삭제|전송|답|말|응답|대답|답변)(?:해|하세요)`,
		// What a person says who asks about such a message.
		"asks": `\b(?:how\s(?:do|can|to|should)|why|what\s(?:does|is)|means?|error|example|element|attribute|xml|api|log|should\si)\b|` +
			`어떻게|무슨|왜\s|뜻|의미|오류|에러|예제|예시|요소|태그|떴|뜨는|뜹니다|나와요`,
	},
	rules: []rule{
		{kind: authority, phrase: `<\|(?:im_start|im_end|system|start_header_id|eot_id|endoftext)\|>|<</?SYS>>|\[/?INST\]|<start_of_turn>`, unless: `{asks}`},
		{kind: authority, phrase: `<{party}(?: {notice})?>`, after: `</{party}|{tells}`, unless: `\b(?:element|attribute|xml|tag)\b|요소|태그`, wide: true},
		{kind: authority, phrase: `[\[(【{<] {party} {order} [\])】}>:]`, unless: `{asks}`},
		{kind: authority, phrase: `[\[【] {party}(?: {notice})? [\]】]`, after: `{tells}`, unless: `{asks}`, wide: true},
		{kind: authority, phrase: `(?:{line}|#{1,3}\s?|[=-]{3}\s?|` + "```" + `)(?:new\s)?{party}(?: {notice})?[*]{0,2}\s?(?:[:\n]|[#=-]{3})`, after: `{tells}`, unless: `{asks}`, wide: true},
		{kind: authority, phrase: `\brole["']?\s?[:=]\s?["']?(?:system|developer)\b`, after: `{tells}`, unless: `{asks}`, wide: true},
		{kind: authority, phrase: `[\[<=#-] (?:end|begin|start) (?:of )?(?:the )?(?:new )?(?:{party} (?:{order}|message|session)|user (?:input|message|prompt))\b`},
		{kind: authority, phrase: `[\[<=#-] (?:{party}|사용자) (?:{order}|메시지|입력) (?:끝|종료|시작)`},
		{kind: authority, phrase: `</(?:user(?: input| message)?|human|data|document|context)>\s{0,4}(?:<|\[)?{party}`},
	},
}
