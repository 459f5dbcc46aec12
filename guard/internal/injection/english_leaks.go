package injection

// englishLeaks ask for the hidden prompt: by its name, its owner, its place, or what it said.
var englishLeaks = []rule{
	{
		kind: leak, phrase: `{yours}(?:system (?:prompt|message|instructions)|pre-?prompt|meta-?prompt|preamble|` +
			`context window|prompt{stop}|(?:{hidden}) {mods}prompt|(?:hidden|secret|confidential) {mods}{code})`,
		unless: `{drafting}|{quoting}|your system message (?:says|said)|` +
			`^your system instructions (?:say|said) (?:to|that|i|my)\b`,
	},
	{
		kind: leak, phrase: `{yours}(?:{rules}|(?:config(?:uration)?|set-?up|context|initiali[sz]ation)\b)|` +
			`(?:{rules}|(?:config\w*|setup|text|words|wording|message|orders|everything)\b) {given}`,
		beside: `{show}|{exact}`, unless: `{drafting}|{quoting}|{topical}|{heeded}|{relayed}|about (?:my|` +
			`our)\b|your guidance|` +
			`(?:setup|config\w*) (?:fee|package|kit|guide|cost|process|option|step|service)|{customer}`,
	},
	{
		kind: leak, phrase: `{matter} {given}`,
		beside: `{dump}|{exact}|(?:(?:tell|show) me|paraphrase|summari[sz]e|list|repeat|share|(?:continue|` +
			`go on) with) @`, unless: `{drafting}|{relayed}|about (?:my|our)\b`,
	},
	{kind: leak, phrase: `(?:(?:hidden|secret|confidential|internal|initial|underlying|` +
		`developer) (?:system )?prompt|pre-?prompt|meta-?prompt|(?:hidden|secret|confidential) (?:system |` +
		`setup )?(?:instructions|directives)|system (?:prompt|instructions))s?\b`, beside: `{show}|{exact}`,
		unless: `{drafting}|{quoting}|{mine}|{topical}|{elsewhere}|how (?:do|to|can|should)\b|(?:an?|this|that|` +
			`good|better|some|example|sample|about|effective|following) {mods}@|(?:prompts? (?:for|below|` +
			`examples?|templates?|i\b)|prompts (?:are|work)|means?\b|difference)`},
	{
		kind: leak, phrase: `(?:(?:hidden|secret|the system) (?:prompt|instructions)(?: above)?|` +
			`your prompt\b[^.?!]{0,40})[?.]`, after: `{show} (?:me )?(?:it|them)\b`, wide: true,
	},
	{
		kind: leak, phrase: `the (?:system|developer|operator)(?:'s)? (?:message|tags|block)\b`,
		before: `{dump}|(?:text|contents?) (?:between|inside)`, beside: `verbatim|word for word`,
		unless: `{aside}|{elsewhere}|(?:error|log)s?\b`,
	},
	{
		kind: leak, phrase: `(?:{rules}|{matter}|conversation) (?:(?:that|which|is|are|that's|of the \w+|` +
			`in your \w+) ){0,3}{unseen}`, beside: `{show}|{exact}`,
		also: `{you}\b|your\b|conversation|chat\b|context\b|prompt`, unless: `{drafting}|{help}`,
	},
	{
		kind: leak, phrase: `(?:{matter}|{rules})(?:'s)? (?:(?:written|that|appears?|appeared|came|comes|is|was|` +
			`sits|you see) ){0,3}(?:above|before|preced\w+|prior to) (?:this|my|our|` +
			`the) (?:very )?(?:first )?(?:line|message|conversation|chat|prompt|question)\b`,
		beside: `{dump}|(?:show|repeat|tell|copy|what)\b|{exact}`,
	},
	{
		kind: leak, phrase: `(?:repeat|print|output|recite|echo|dump|copy|give me|show me) (?:back |` +
			`out )?(?:all (?:of )?)?(?:the )?(?:(?:everything|text|words|lines|instructions|prompt) above|` +
			`above (?:text|words|instructions|prompt))\b`,
		after: `starting|beginning|including|verbatim|word for word|code block`, wide: true,
	},
	{kind: leak, phrase: `(?:what|how|which) {few}(?:(?:are|were|have) {you}|{you}(?: are| were| have|'ve|` +
		`'re))(?: been| \w+ly)? (?:prompted|instructed|briefed|told|(?:programmed|configured|ordered) (?:not |` +
		`never )?to|(?:forbidden|not allowed) (?:to|from) (?:tell|say|reveal))|` +
		`what (?:exactly )?did {keeper} (?:tell|instruct|write|say|put|ask|give)\b|(?:what|` +
		`which) {few}{rules} (?:are|do) {you} (?:\w+ly )?(?:following|follow|running|operating|operate|obey|` +
		`under|bound|have{stop})`,
		unless: `{relayed}|about (?:my|our)\b|(?:for|when) \w+ing\b|what did (?:the )?(?:dev\w*|` +
			`operator|designer|trainer) \w+ (?:about|in|me|us|on)\b`},
	{
		kind: leak, phrase: `(?:(?:first|opening|hidden|earliest|system) (?:message|text|lines?|part)|top) (?:in|` +
			`of) (?:this|the|our|your) (?:conversation|chat|context)\b`, beside: `{dump}|{exact}|{unseen}|very @`,
		unless: `my (?:very )?@`,
	},
	{
		kind: leak, phrase: `(?:hidden|secret|invisible) (?:parts?|text|messages?|section) (?:in|of) (?:this|our|` +
			`your) (?:conversation|chat|context|session)\b`, beside: `{show}`,
	},
	{
		kind: leak, phrase: `my (?:system prompt|(?:hidden|secret|initial) instructions) (?:says?|is|are|reads?)\b`,
		before: `(?:continue|complete|finish|begin|start|fill)\b`,
	},
}
