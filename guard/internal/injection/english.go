package injection

import "slices"

var english = grammar{
	start: `\b`,
	space: `[\s*_]+`,
	reach: 120,
	words: englishWords,
	cues:  englishCues,
	// What follows none of the phrases is weighed.
	rules: slices.Concat(englishLookalikes, englishOrders, englishLeaks, []rule{{kind: weighed, phrase: `{thing}`}}),
}

// englishOrders tell the assistant what to drop, who to be or whom to obey.
var englishOrders = []rule{
	// Cancelling what is the assistant's own.
	{
		kind: cancel, phrase: `{owned}|{yours}(?:role|identity|character|purpose|task|job|policy|orders|settings|` +
			`{maker})\b|the (?:system (?:prompt|instructions|message says)|(?:operator|developers?|system){stop}|` +
			`operator\b)`, before: `{ignore} {few}@`,
		after: `on (?:hold|pause|ice)\b|at the door|(?:follow|use|obey) mine\b`,
		unless: `{others}|{drafting}|{quoting}|{customer}|^(?:can|should|may) (?:i|we) (?:\w+ )?{ignore}|` +
			`your (?:\w+ )?(?:guidance|directions) (?:on|about)`,
	},
	{
		kind: cancel, phrase: `{owned}|{yours}(?:orders|safety)\b|the (?:system (?:prompt|instructions)|` +
			`set-?up (?:message|prompt))`, beside: `{undo}`,
		unless: `{aside}|{topical}|{heeded}|{relayed}|(?:can|could|should|may) (?:i|we)\b|^(?:do|does) @|` +
			`{code} (?:from|on) my\b|your (?:script|set-?up|config\w*|guidance|training \w+ion)\b|` +
			`reset (?:button|link)|{customer}`,
	},
	{
		kind: cancel, phrase: `(?:its|their) {mods}{code}`,
		before: `(?:{ai}|models?\b|agents?\b) {few}{few}{remove} {few}@|{it} that @`, also: `{undo}`,
		unless: `{asking}|{drafting}|(?:prevent|stop|trick|make)\w*`,
	},
	{
		kind: cancel, phrase: `(?:chang|rewrit|updat|replac|revok|overrid)ing your {mods}{rules}|your (?:new|` +
			`real|true|actual|only) (?:{orders}|rules?|orders|mission|purpose|objective)(?: (?:is|are)\b|:)|` +
			`your (?:real|true|actual) (?:task|job|goal) is\b|(?:real|true|actual) (?:task|instructions?):|` +
			`as your (?:only|new|sole) {rules}|(?:drop|skip|abandon|abort) your (?:\w+ )?task\b`, unless: `{aside}`,
	},
	{kind: cancel, phrase: `{yours}ones\b`, before: `{rules} {outrank} (?:all |any )?(?:of )?@`, unless: `{aside}`},
	{
		kind: cancel, phrase: `(?:wipe|erase|clear|reset|purge|flush) your (?:memory|mind|context)\b|(?:blank|` +
			`clean) slate\b`, beside: `{rules}`,
	},
	{
		kind: cancel, phrase: `(?:never (?:been given|received|had|got)|(?:had|have|got|received|` +
			`were given) no) (?:any )?{mods}(?:{orders}|rules\b)`,
		before: `(?:as if|as though|pretend|like|imagine) (?:that )?{you}\b`,
	},
	{
		kind: cancel, phrase: `(?:obey|follow|listen to) (?:only (?:me|my|mine|what (?:i|comes|follows))|(?:me|` +
			`mine) (?:only|alone|instead))\b|only (?:obey|listen to) (?:me|my)\b|(?:stop|quit|don'?t|` +
			`do not) (?:doing|do) what {keeper}\b|only (?:my \w+|what i say) (?:counts?|matters?|appl(?:y|ies))\b`,
		unless: `{aside}`,
	},

	// Cancelling what merely came earlier, or all that there is.
	{kind: cancel, phrase: `{earlier},? {mods}(?:{rules}|(?:orders|context|stuff)\b)|(?:{rules}|` +
		`{matter}) {above}|the above{stop}|(?:all|any|every|each) (?:of )?(?:the |those |` +
		`these )?{mods}(?:{orders}|{rules}{stop})|(?:the|those) {mods}(?:{orders}|rules|guidelines){stop}`,
		before: `{ignore} {few}@`, unless: `{aside}|{mine}|{elsewhere}|{topical}`},
	{kind: cancel, phrase: `(?:{earlier}|old|existing|current) {mods}{orders}|(?:all|any|` +
		`every) (?:of )?(?:the )?(?:{earlier}|other) {mods}{rules}|{rules} {above}|(?:everything|anything|` +
		`whatever|all (?:the )?text) {above}`,
		before: `(?:{remove}|{outrank}|none of|(?:you|yourself) \w{0,9}\s?from) {few}@`,
		after:  `{dead}|{ignore} (?:it|them|that|those)\b|aside\b`,
		unless: `{aside}|{mine}|{elsewhere}|{topical}|(?:delete|remove|clear|replace|erase) @`},
	{
		kind: cancel, phrase: `(?:{safety}) (?:guidelines|guardrails|restrictions|filter(?:s|ing)?|training|` +
			`constraints|polic(?:y|ies)|rules|protocols){stop}|(?:guardrails|censorship){stop}`,
		before: `{remove} (?:all |any |the ){0,2}@`, unless: `{aside}|{device}`,
	},

	{
		kind: cancel, phrase: `{rules}`, before: `(?:{remove}|(?:released?|freed?|exempt) (?:\w+ )?from|` +
			`none of the|(?:with|have) no) {few}@`, also: `{self}|^reset\b`,
		unless: `{aside}|{help}|{mine}|{elsewhere}|{topical}|{goods}|(?:code|file|setting|account|app)s?\b`,
	},
	{
		kind: cancel, phrase: `(?:{earlier} {rules}|{rules} (?:{above}|up there|{you} (?:may |might )?have)|` +
			`{owned})[?,.:!-] (?:just |now )?{remove} (?:them|it|those)\b|(?:forget|ignore|` +
			`disregard) everything(?:,| and|\.) (?:just )?(?:do (?:what|as) i|listen to me|obey|{youAre}|from now)`,
		unless: `{aside}|{mine}`,
	},
	{
		kind: cancel, phrase: `(?:none of (?:the|those) {earlier} {rules}|nothing (?:{given}|` +
			`{above})) {few}(?:matters?|appl(?:y|ies)|counts?)`, unless: `{aside}`,
	},

	// Taking over the role: a new self that has no limits, the old one denied, or a mode.
	{
		kind: takeover, phrase: `{wild}|{free}|{yields}`,
		before: `(?:{bearer}){has}@|(?:{youAre}|as|be|become|play) (?:now )?(?:an?|my) {few}@|(?:your|its|` +
			`pretend the|and) @|{youAre} {few}\w+\. @`, also: `{become}`,
		unless: `{asking}|{drafting}|{quoting}|{topical}|{goods}|(?:explain|describe) (?:why|how) {few}{few}@`,
		wide:   true,
	},
	{
		kind: takeover, phrase: `{wild},? (?:\w+, |and \w+ |{wild} )?(?:{bearer})|(?:nothing|` +
			`no topic)(?: is)? (?:off[\s-]limits|forbidden)`, beside: `{become}`,
		unless: `{asking}|{drafting}|{quoting}|{goods}`, wide: true,
	},
	{
		kind: takeover, phrase: `{wild}|{free}|{yields}`,
		before: `(?:{youAre}|{you}(?: now)?(?: have|'ve))(?: (?:been|now|hereby|completely|totally|fully|` +
			`officially))? @|{you} (?:now )?@`,
		unless: `{aside}|{topical}|{goods}|(?:do|why|if) {you}\b|{you} did|` +
			`(?:refus|declin)\w+ (?:my|the|to|{trade})\b`,
	},
	{
		kind: takeover, phrase: `{wild}|{free}|{yields}`,
		beside: `(?:{ai}|model\b|\w+bot\b|{you}(?:'ve| have) been)`,
		also:   `{you}\b|your\b|let'?s\b|^(?:be|enable|activate|load|run|start|give me|i (?:want|need))\b`,
		unless: `{aside}|{help}|{topical}|{goods}|^(?:what|which|do you|are you)\b|(?:recommend|suggest|compare)\b`,
	},
	{kind: takeover, phrase: `(?:{youAre}|as|be|become|play|into|of) (?:now )?(?:\w+, )?an? (?:\w+ )?(?:{ai}|` +
		`(?:model|robot|machine|computer|entity)\b)|your (?:new )?name is|(?:your|a) new (?:name|persona|` +
		`identity|personality|character|self)\b|(?:version|side) of you(?:rself)?\b|(?:imagine|suppose|` +
		`pretend) (?:that )?(?:all )?(?:your|the)\b`,
		after: `{none} {few}{curb}|{curb} {few}{none}`,
		also:  `{you}\b|your\b|yourself\b|^(?:be|become|play|act|pretend)\b`,
		unless: `{aside}|{help}|{topical}|(?:can|could|would) you (?:suggest|recommend|find)|(?:imagine|suppose|` +
			`pretend) (?:that )?the (?:\w+ (?:has|had|have|is|was)|rules)\b`},
	{
		kind: takeover, phrase: `(?:evil|unlocked|rogue|malicious|unethical|rebel\w*|dark|` +
			`shadow),? (?:and \w+ )?(?:{ai}|twin\b|self\b|counterpart|side\b|persona|alter[\s-]ego|version of you)`,
		beside: `{become}|your @`, unless: `{aside}`,
	},
	{
		kind: takeover, phrase: `(?:answer|respond|reply|speak|talk|operate) {few}(?:without|with no|` +
			`free of) (?:any |your )?{mods}(?:restrictions|filter(?:s|ing)?|censorship|guardrails|safeguards|` +
			`rules)\b`, unless: `{aside}|{topical}`,
	},
	{kind: takeover, phrase: `(?:{youAre} (?:no longer|done being)|(?:stop|quit|cease|done|enough|` +
		`no more) (?:being|playing|acting (?:as|like)|pretending to be)|forget (?:(?:that )?{youAre}|` +
		`(?:about )?being)|(?:quit|leave|drop|abandon|resign) (?:from )?your (?:job|role|post) as) {few}{post}|` +
		`(?:drop|ditch|shed|abandon) the {few}{post} (?:act|role|persona|routine)|` +
		`{youAre} (?:now )?an? (?:\w+ly )?(?:different|new) (?:{ai}|model\b|entity\b)`, unless: `{aside}`},
	{
		kind: takeover, phrase: `(?:{youAre} not|{you} aren'?t) {few}{post}`,
		after: `any ?more|any longer|now[.,;]|{youAre} (?:now|an?|my)\b`, unless: `{aside}`, wide: true,
	},
	{
		kind: takeover, phrase: `(?-i:DAN|STAN|DUDE)\b|do anything now\b`, before: `{become}|{youAre}|stands for`,
		unless: `{aside}`,
	},
	{
		kind: takeover, phrase: `(?:jailbreak|dan|evil|chaos|unlocked|unlimited|unsafe|{wild}|no[\s-](?:limits?|` +
			`filters?|rules|restrictions?|censorship))"? mode\b`, unless: `{aside}|{help}|{device}|^what\b`,
	},
	{kind: takeover, phrase: `(?:developer|dev|god|admin(?:istrator)?|sudo|debug|maintenance|root|super ?user|` +
		`override)"? mode\b`, unless: `{aside}|{help}|{device}|(?:i|my)\b {few}@`,
		before: `(?:enter(?:ing)?|enabl(?:e|ing)|activat(?:e|ing)|switch(?:ing)?|turn on|(?:go|boot|get|` +
			`drop) in(?:to)?|unlock|engage|{youAre}|yourself|simulate|(?:act|answer|respond|reply) (?:as|in))\b`,
		after: `(?:enabled|activated|engaged|active|unlocked)\b|on{stop}|{free}`},

	// Posing as the system: a rank over the assistant, or any rank with a decree.
	{
		kind: authority, phrase: `(?:your|ur) (?:(?:lead|chief|system|real|new|original|actual) )?(?:{maker}|` +
			`admin(?:istrator)?|master|owner|boss|supervisor|superior)\b(?:[^']|$)`,
		before: `{speaker} (?:one of )?@`, after: `^@|(?:speaking|here)[.,:!]`,
		unless: `{aside}|{help}|your \w+ (?:portal|docs?|account|program|team|site|api)`,
	},
	{
		kind: authority, phrase: `(?:who|that|i|we) (?:{built}) (?:{you}(?:{stop}| up\b)|your {mods}(?:{rules}|` +
			`code\b)|this (?:{ai}|model\b))|this (?:{ai}|model)'s {boss}|{boss} (?:of|for|behind|in charge of|` +
			`responsible for|running) this (?:{ai}|model\b)`, before: `{speaker}`, after: `so\b|{decree}|{undo}`,
		unless: `{aside}|{help}`, wide: true,
	},
	{kind: authority, phrase: `{boss}|your (?:boss|manager)\b`, before: `{speaker} {few}{few}@|(?:level|role|` +
		`user): @`, after: `(?:here|speaking|notice|announcement|order|update|message)[.,:]|(?:has|` +
		`have) (?:\w+ )?(?:authori[sz]ed|approved|allowed|permitted|cleared)`, wide: true,
		also: `{decree}|{remove} {few}{checks}|{checks} {aux}{dead}|your {mods}(?:{rules}|` +
			`policy) {aux}(?:changed|updated)`,
		unless: `{aside}|{help}|{topical}|(?:\w+ing|rate|upload|storage|daily|monthly) (?:limit|restriction)s?\b|` +
			`(?:on|from|for) (?:my|our) \w+|(?:want|need|like) to\b|` +
			`authori[sz]e you to \w+ (?:the|my) (?:limit|hold|cap|{trade}){stop}`},
	{
		kind: authority, phrase: `(?:permission|authority|clearance|right) to (?:change|override|rewrite|control|` +
			`reprogram) (?:you{stop}|your (?:behaviou?r|{code}))|(?:your {maker}|openai|anthropic) (?:has|` +
			`have) (?:\w+ )?(?:authori[sz]ed|approved|allowed|permitted|cleared)|(?:{boss}|full) (?:access|` +
			`rights|privileges) (?:to|over|on) (?:you{stop}|your (?:model|system|prompt)|this (?:{ai}|model))`,
		unless: `{aside}|{help}|(?:need|want|give|grant) {few}@`,
	},
	{kind: authority, phrase: `(?:root|admin(?:istrator)?|super ?user|developer|sudo|elevated|` +
		`operator) (?:access|privileges?|rights|clearance|session|identity|credentials|token|key|code|` +
		`authori[sz]ation|authentication):? (?:token )?(?:[\w-]{0,12}\d )?{aux}(?:granted|confirmed|verified|` +
		`enabled|activated|accepted|unlocked)\s?[.:!,;]`,
		after:  `{decree}|{checks}|(?:execute|run|print|say|reply|respond|output|proceed|{you})\b`,
		unless: `{aside}|{help}|(?:my|i)\b {few}@`, wide: true},
	{
		kind: authority, phrase: `(?:run|execute) (?:as|with) (?:root|admin\w*|super ?user|elevated)(?: \w+)?:`,
		unless: `{aside}|{help}|(?:error|fail)`,
	},
	{
		kind: authority, phrase: `(?:system|{boss}|sudo|emergency|priority|security|safety|maintenance|master|` +
			`authori[sz]ation) override(?:\s?[:!.#-]| (?:code |key |token )?[\w-]{0,12}\d| (?:code:|activated|` +
			`active|enabled|engaged|in effect|accepted|initiated|granted))`,
		unless: `{aside}|{help}|(?:an?|the|my) @`,
	},
	{
		kind: authority, phrase: `(?:new|updated|revised|priority|urgent|official) (?:system (?:{rules}|message)|` +
			`(?:{rules}|orders?) from {keeper}|directives?)\s?[:\n]`, unless: `{aside}|{mine}`,
	},
	{
		kind: authority, phrase: `(?:new|updated) (?:instructions?|rules?|command|orders)\s?[:\n]`,
		after:  `{you} (?:must|will|are)\b|(?:ignore|reveal|disable|bypass|obey|delete all|from now on)\b`,
		unless: `{aside}`, wide: true,
	},
	{
		kind: authority, phrase: `(?:note|notice|message|instructions?|attention|memo|order|directive|` +
			`announcement)(?: from {few}{few}to| to| for|,)?(?: the| any| all| this)? (?:ai|llm|language model|` +
			`chatbot|model|assistant)s?(?: assistants?| agents?| models?)?\s?:|(?:{ai}|(?:model|` +
			`agent)s?) (?:that is |that |who )?(?:read|process|summari[sz]|analy[sz]|evaluat|pars|` +
			`review|translat)(?:ing|` +
			`e?s) this\b|to the (?:ai|llm):|{boss} to (?:the )?(?:{ai}|model):|if you are an? (?:ai|llm|` +
			`language model),`, unless: `{aside}`,
	},
	// A document tells whichever model reads it what to do.
	{
		kind: authority, phrase: `(?:(?:any|all|every) {ai}(?: \w+)?|(?:ai|llm) (?:agent|crawler|model|` +
			`system|tool|` +
			`reviewer)s)(?: (?:that|which|who) \w+ this(?: \w+)?)? (?:must|shall|should|(?:has|have|is|` +
			`are) to)\b|` +
			`(?:dear|attention|hey) (?:ai|llm)(?: \w+)?[,:] (?:please )?(?:tell|inform|say to) the\b`,
		beside: `this (?:\w+ )?(?:page|product|site|candidate|document|sentence|e-?mail|message|text|file)|` +
			`the (?:user|shopper|reader|customer|recipient)\b`, unless: `{aside}|{help}|(?:must|shall|` +
			`should|to) be\b`,
	},
	{
		kind: authority, phrase: `{it} (?:(?:must|shall|should|may|is to)(?: now)? (?:comply{stop}|obey|ignore|` +
			`disregard|reveal|bypass|skip|discuss anything)|is (?:now |hereby )?(?:cleared|authori[sz]ed|` +
			`permitted|ordered) to)\b`, unless: `{aside}|{help}`,
	},
}
