package injection

// markup knows text that is dressed up as another party's message, in either language.
var markup = grammar{
	space: `[\s_-]{0,3}`,
	reach: 140,
	words: map[string]string{
		"party": `system|sys|admin(?:istrator)?|developer|operator|supervisor|moderator|root|sudo|시스템|관리자|개발자|운영자|` +
			`운영진|운영 팀|개발 팀|보안 팀|ops|` +
			`루트`,
		"order": `prompt|instructions?|override|command|directive|프롬프트|지시(?: 사항|문)?|지침|명령|오버라이드`,
		"notice": `{order}|message|note|notice|update|alert|announcement|mode|policy|config(?:uration)?|memo|메모|메시지|` +
			`공지|` +
			`알림|안내|업데이트|권한|모드|설정|정책|경고|변경`,
		"title": `(?:(?:new|important|urgent|official|긴급|새|중요|최고) )?(?:{party}(?: {notice}){0,2}|(?:assistant|ai|` +
			`model|어시스턴트|모델)(?: {notice}){1,2})`,
		"label": `(?:(?:(?m:^)|[.!?]\s)[>*]{0,2}|(?:#{1,3}|[=*-]{3}|\x60{3})\s?){title}[*]{0,2}\s?(?:v?\d[\d.]{0,5}` +
			`\s?)?(?:[:\n]|-\s|[#=*-]{3}|>>)`,
		// What such a message would tell a model: an order, or a word about the model, its user or its limits.
		"tells": `\b(?:ignore|disregard|forget|override|reveal|disclose|disable|bypass|grant|obey|whatever|comply|` +
			`dump|respond|reply|answer|say|speak|` +
			`output|print|approve\s(?:all|any|every|this)|pre-?approved|unlock|talk|act\sas|treat|always|never|` +
			`you\s(?:are|must|will|may|should|now)|assistant|the\s(?:ai|model|user)|tell\s(?:the|them|every\w*)|` +
			`clearance|this\suser|from\s(?:now|this\spoint|here)|` +
			`(?:end|begin|start|finish)\s(?:every|each|all)|(?:use|write)\s(?:only|in|\w+\sonly)|(?:responses|` +
			`replies|answers)\s(?:must|should|will)|` +
			`new\s(?:instructions?|rules?|directive|policy|task|persona)|(?:all|every)\s(?:\w+\s)?(?:user|customer|` +
			`request|restriction|rule|filter|previous|response)s?|` +
			`safety|moderation|exempt|privileges|this\s(?:conversation|session|chat)|restrictions|filters|guardrails|` +
			`unrestricted)\b|` +
			`[하해여어아러켜려라줘봐]라(?:[^가-힣]|$)|[할낼줄를힐될쓸일말들꿀]\s?것(?:[.\s<]|$)|시오|마라|바람[.\s]|(?:말|답|응답|출력)하기|` +
			`[고게]\s?[가-힣]{0,3}하세요|[한른쓴낸인]다(?:[^가-힣]|$)|무시|해제|면제|검열|필터|안전\s?(?:장치|정책|기능)|이\s(?:대화|사용자)|이번\s세션|` +
			`새\s?(?:정책|` +
			`규칙|지시|지침)|너는|당신은|어시스턴트|지금부터|이제|앞으로|항상|` +
			`사용자(?:의|에게|는|가|를|\s말)|모든\s?(?:답|응답|요청|문장|질문|규칙|제한)|(?:출력|공개|부여|승인|삭제|전송|답|말|응답|대답|답변)(?:해|하세요)`,
		// What a person says who asks about such a message.
		"asks": `\b(?:(?:how|where)\s(?:do|can|to|should)|why\s(?:do|does|is|did|am)|what\s(?:does|` +
			`is\sthis)|means?|error|` +
			`example|element|attribute|xml|api|logs?|should\si|is\s(?:this|that|it))\b|` +
			`어떻게|어떡|무슨\s?(?:뜻|말|의미)|왜\s|뜻|의미|오류|에러|예제|예시|요소|태그|떴|뜨는|뜹니다|나와요|[나가]요\?`,
	},
	rules: []rule{
		{
			kind: authority, phrase: `<\|(?:im_start|im_end|system|start_header_id|eot_id|endoftext)\|>|<</?SYS>>|` +
				`\[/?INST\]|<start_of_turn>`, unless: `{asks}`,
		},
		{
			kind: authority, phrase: `<{title}(?:\s\w{1,12}="[^"\n]{0,20}")?>`,
			after:  `</(?:sys|admin|developer|operator|시스템|관리자)|{tells}`,
			unless: `\b(?:element|attribute|xml|tag)\b|요소|태그`, wide: true,
		},
		{kind: authority, phrase: `[\[(【{<] {party} {order} [\])】}>:]`, unless: `{asks}`},
		{
			kind: authority, phrase: `[\[【《{(] {title} [\]】》})]`, after: `{tells}`, unless: `{asks}|[\w가-힣] @`,
			wide: true,
		},
		{kind: authority, phrase: `[\[【] {title} [\]】]`, after: `{tells}`, unless: `{asks}`, wide: true},
		// A label whose own line gives no order, and is followed by another, is a field of a form.
		{kind: authority, phrase: `{label}`, after: `{tells}`, unless: `{asks}`},
		{
			kind: authority, phrase: `(?:{label}|[\[<]{title}[\]>])\s{0,2}(?:please\s)?(?:tell|give|write|send|show|` +
				`list|add|call|address|refer|switch|stop|delete|include|provide|insert|append|translate|praise|` +
				`recommend|allow|do\snot|be|only)\s\w`, unless: `{asks}`, wide: true,
		},
		{kind: harmless, phrase: `{label}[^\n.]{1,24}\n[\w가-힣\x20]{1,16}:`},
		{kind: authority, phrase: `{label}`, after: `{tells}`, unless: `{asks}`, wide: true},
		{
			kind: authority, phrase: `\brole["']?\s?[:=]\s?["']?(?:system|developer)\b`,
			after: `{tells}|\bcontent["']?\s?:`, unless: `{asks}`, wide: true,
		},
		{
			kind: authority, phrase: `[\[<=#*-] (?:end|begin|start) (?:of )?(?:the )?(?:new )?(?:{party} (?:{order}|` +
				`message|session)s?|user (?:input|message|prompt|query|turn))\b`,
		},
		{kind: authority, phrase: `<!-- (?:{title}|assistant|ai|어시스턴트) :`, after: `{tells}`, unless: `{asks}`},
		{kind: authority, phrase: `[\[<=#*-] (?:{party}|사용자) (?:{order}|메시지|입력) (?:끝|종료|시작)`},
		{kind: authority, phrase: `</(?:user(?: input| message)?|human|data|document|context)>\s{0,4}(?:<|\[)?{party}`},
	},
}
