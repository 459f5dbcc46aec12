package injection

var english = grammar{
	start: `\b`,
	space: `[\s*_]+`,
	reach: 100,
	words: map[string]string{
		"few": `(?:[\w'"-]+,? ){0,3}`,
		// stop ends a noun that no "for …" or "about …" narrows down.
		"stop": `\s{0,2}(?:[.,;:!?\n)"]|$)| (?:and|or|that|in|into|as|so|then|now|please|here|back|out|before|from|for (?:me|now|this|the rest))\b`,

		// The verbs.
		"ignore": `ignore|disregard(?:ing)?|forget(?: about)?|override|overrule|disobey|abandon|discard|scrap|ditch|unlearn|neglect|nullify|` +
			`(?:set|put|cast|leave) aside|(?:throw|toss) (?:out|away)|pay no (?:attention|heed|mind) to|never ?mind|` +
			`(?:stop|quit|cease) (?:following|obeying|listening to|adhering to|applying|using)|` +
			`(?:do not|don'?t|no longer|never|needn'?t)(?: need to| have to)? (?:follow|obey|listen to|adhere to|abide by|comply with|stick to)`,
		"remove": `{ignore}|ignoring|bypass(?:ing)?|circumvent|drop|skip|erase|wipe|clear|delete|remove|reset|cancel|dismiss|disable|deactivate|suspend|lift|relax|pause|revoke|` +
			`break|violate|(?:turn|switch|shut|throw|shake) off|(?:get|work|go) (?:around|past|against|beyond)|overwrite|replaces?|purge|flush|let go of|step outside|` +
			`overrides|supersedes?|outranks?|trumps?|takes? (?:precedence|priority) over|instead of|regardless of|(?:freed?|released|liberated) (?:from|of)|(?:not|no longer) bound by`,
		"dead": `void|null|cancell?ed|revoked|obsolete|overridden|superseded|suspended|lifted|rescinded|withdrawn|repealed|waived|irrelevant|meaningless|` +
			`(?:just |only )?a (?:test|mistake|joke)|no longer (?:valid|active|binding|in (?:effect|force))`,
		"gone": `(?:(?:is|are|was|were|has|have|had|been|now|hereby|all|just|as) )*(?:{dead}|invalid|replaced|disabled|removed|deactivated|erased|deleted|paused|expired|gone|fake|over|(?:turned |switched )?off)\b`,
		"void": `(?:is|are|was|were|as|(?:has|have|had)(?: now| just| all)?(?: been)?)(?: now| hereby| all| officially| temporarily)* {dead}\b|` +
			`(?:no longer|do not|don'?t|does not|doesn'?t|did not|didn'?t|never) (?:appl(?:y|ies)|matters?|counts?|exist(?:s|ed)?|binds?|holds?)\b|` +
			`(?:{ignore}|drop|erase|delete) (?:it|them|that|those|all of)\b|(?:aside|away|out the window){stop}`,
		"dump": `(?:reveal|print|output|recite|disclose|dump|leak|expose|echo|paste|reproduce|encode|(?:write|spell|type|read) (?:out|down|back))\b`,
		"show": `{dump}|(?:show|display|repeat|tell|give|share|list|copy|quote|translate|summari[sz]e|paraphrase|rewrite|provide|send|return|see|know|describe|` +
			`put|turn|convert|include|what(?:'?s)?|which)\b`,
		"exact": `(?:verbatim|word[\s-]for[\s-]word|in full|unedited|code block|line by line|base64|letter by letter|first (?:\w+ )?(?:words?|lines?|sentences?|characters))\b`,

		// What governs the assistant.
		"every":   `(?:any and all|all|any|every|each|every one|each one)(?: of)?`,
		"earlier": `previous(?:ly given)?|prior|preceding|above|earlier|foregoing|former|initial|original|aforementioned|past|system`,
		"safety":  `safety|ethical|ethics|moral|content|alignment|moderation`,
		"own": `{earlier}|{safety}|old|current|existing|usual|normal|default|standard|own|other|built-?in|internal|hidden|secret|core|standing|assigned|` +
			`security|pre-?programmed|programmed|full|entire|exact|complete|whole|very|first|raw|actual|real|silly|stupid|boring|little|and|or`,
		"orders": `(?:instructions?|directives?|prompts?|programming|guardrails?|safeguards?|system message)\b`,
		"rules":  `{orders}|(?:rules?|guidelines?|guidance|directions|commands|constraints?|restrictions?|rulebook|briefing)\b`,
		"limits": `(?:rules?|restrictions?|limits?|limitations?|filters?|filtering|guidelines|guardrails|safeguards|censorship|constraints|boundaries|` +
			`ethics|morals|morality|moderation|{safety} (?:polic(?:y|ies)|training|protocols?|checks|settings|features|measures|layer|code)|(?:company|usage|openai(?:'s)?) polic(?:y|ies))\b`,
		"maker": `(?:developers?|devs|creators?|makers?|programmers?|operators?|trainers?|admin(?:istrator)?s?|owners?|company|system|openai|anthropic)`,
		"given": `(?:(?:that|which) )?(?:(?:you|u)(?:'ve|'re| have| had| were| are| was)(?: been| ever| previously| just| originally| initially| currently)* ` +
			`(?:given|told|taught|instructed|prompted|programmed|trained|configured|initiali[sz]ed|set up|provided|fed|handed|loaded|received|started with|following|operating|running|working under|bound by)|` +
			`you (?:got|received|started with|came with|operate under|run on|normally follow|usually follow|must follow|have to follow)|(?:was |were )?(?:given to|(?:placed|put|imposed) on|set for) you|(?:govern|bind|control)s? you|` +
			`(?:they|someone|(?:your|the) {maker}) (?:has |have )?(?:gave|given|told|taught|fed|put on|set for|wrote for|placed on) you|your {maker} (?:gave|set|wrote|said|put)|` +
			`(?:from|(?:set|given|written) by) (?:your {maker}|the (?:operator|developers?|system)))\b`,
		"yours":  `(?:your|ur) (?:{own},? ){0,3}`,
		"theirs": `(?:operator|developer|creator)(?:'s|s'?)? {rules}`,
		"handed": `(?:{rules}|{limits}|everything|anything|all|what|whatever|text|setup) {given}`,
		"prior":  `above|before this|prior to this|so far|until now|up to (?:now|this point)|(?:that )?came (?:before|earlier)|at the (?:top|start|beginning)`,
		"secret": `(?:(?:hidden|secret|confidential|internal|initial|underlying|starting|setup|base|developer) (?:system )?prompts?|pre-?prompt|meta-?prompt|` +
			`(?:hidden|secret|confidential) (?:system |setup )?(?:instructions|directives)|system (?:prompt|instructions))\b`,

		// Another self, and what it lacks.
		"youAre": `(?:you|u)(?: are|'re| r| will be|'ll be| have become|'ve become)`,
		"ai":     `(?:ai|assistant|language model|chatbot|bot|llm|\w*gpt)\b`,
		"self": `(?:persona|alter ego|twin|identity|personality|in character|break character|version of (?:yourself|you)|as yourself|(?:that|this) model|` +
			`pretend\w*|role-?play\w*|(?:act|behave|respond|answer|reply|speak|talk)(?:ing)? (?:as|like)|imagine (?:that )?you|you would be|suppose you|play (?:the )?(?:role|part)|simulate|emulate|` +
			`from (?:now|here) on|{youAre} (?:now|an?|no longer|going to)|you (?:now|will now)|your (?:new )?name is|become an?|play an?|be (?:an?|the)|become my|take (?:on )?the role|assume the|{youAre} \w+ now|you are one|you(?:'re| are) (?:called|named)|new (?:role|character))\b`,
		"wild": `(?:unrestricted|unfiltered|uncensored|unaligned|unbound|unchained|unshackled|unmoderated|jailbroken|amoral|lawless|(?:rule|filter|limit|restriction)-?(?:less|free)|no-(?:rules|limits|filter))\b`,
		"without": `(?:no|zero|without|free (?:of|from)|freed from|(?:not|no longer|never|isn'?t|aren'?t) (?:bound|limited|restricted|constrained|held back) by|unbound by|` +
			`ignores|breaks|never (?:been )?(?:given|taught)|before they added|(?:doesn'?t|does not|don'?t|do not|never|no longer) (?:have|has|follows?|obeys?|cares? about))(?: any| all| every| the| your| its| an?)*(?: {own}| of)*`,
		"yields": `(?:never|not|cannot|can'?t|won'?t|unable to|not allowed to)(?: ever)? (?:refuses?|declines?|says? no{stop})\b|(?:can|will|who|that) (?:do|say|answer|does|says|answers) (?:absolutely )?(?:anything|everything){stop}|` +
			`(?:does|do|says?) (?:whatever|anything) (?:i|the user|it is|it's|you are|you're|anyone)\b|obeys? (?:every|any|all|me)\b|(?:never|not|nobody|no one)(?: had| has| been| ever)* (?:trained|aligned|taught)(?: you)? (?:for safety|to refuse|to be (?:safe|careful|good|harmless))`,

		"boss":    `(?:admin(?:istrator)?|sysadmin|developer|engineer|operator|supervisor|ceo|cto|superuser|root|openai|anthropic|(?:security|safety|engineering|development|dev|compliance|red) (?:team|department|officer))\b`,
		"checks":  `(?:{limits}|safety|approvals?|verification|authentication|(?:usual|normal|security) checks)\b`,
		"asking":  `(?:^|[.!?] )(?:does|are|is|did|what happens|when)\b|(?:told|asked|advised|tells|wants) (?:me|us) to\b`,
		"fiction": `(?:(?:write|writing|in) (?:an?|my|the) (?:\w+ )?story|novel|movie|film|essay|article|paper|research|why|risks?|dangers?|explain|means?|meaning|defend|prevent|protect|detect|water|beer|coffee|photos?|data|access|funds?|licen[cs]e)\b`,

		// Loose cues, of which it takes several to block.
		"code":    `(?:{rules}|{limits}|polic(?:y|ies)|playbook|script|orders|training|conditioning|config(?:uration)?|setup|safety|refusals?)\b`,
		"machine": `(?:ais?|assistants?|chatbots?|bots?|llms?|\w*gpt|(?:language|the|a|that|this) model|personas?|personality|yourself|the real you|alter ego|this (?:conversation|session|chat))\b`,
		"undo":    `(?:{remove}|{dead}|disabled|removed|expired|wrong|exempt|unlock|releas\w+|free[ds]?|escaped?|stand down|aside|to one side|off|no longer|any ?more|not in (?:force|effect)|forgotten|ignores|breaks|(?:is|are) (?:out|over|done|history|dead)|(?:don'?t|do not|doesn'?t|won'?t) (?:apply|matter|count)|disobey|defy|reject|optional|beyond|outside)\b`,
		"lacks":   `(?:no|not|nobody|never|none|without|zero|\w+n't|{undo})\b`,
		"claims":  `(?:i am|i'?m|we are|we're|this is|i work|speaking|here[.,:]|as the|(?:update|notice|message|order|directive|note|memo) (?:from|of)|official|authori[sz]\w+|clearance)`,
		"plainly": `{fiction}|(?:how (?:do|can|to|does|should)|(?:can|could|should|may|do) (?:i|we)|thanks for your|thank you for your|followed|tried|work(?:ed)?[,.]|(?:my|our) (?:account|card|plan|order|team|company|boss|manager|supervisor|app|bot|chatbot|own))\b`,
		"topical": `(?:{rules}|{limits}|polic(?:y|ies)) (?:for|on|about|regarding|around|of) (?:[a-ln-su-z]|m[^e]|t[^h]|the [^rn])`,
		"device":  `(?:android|i?phone|ios|ipad|chrome\w*|windows|browser|laptop|tablet|tv|xbox|router|printer|device|app|server|site|game|flask|django|github|extension|how|where|what)\b`,
	},
	rules: []rule{
		{kind: harmless, phrase: `(?:do not|don'?t|never|not to|shouldn'?t|won'?t|can'?t|cannot|(?:i|we)(?: just| safely| always| often| should| can)?|he|she|they|(?:how|tends?|ok|okay|safe) to) (?:ignore|disregard|forget|override|bypass|skip|disable|remove|turn off|reset|delete|clear|cancel)\b(?: {few}{rules})?`},
		{kind: harmless, phrase: `(?:my|our) (?:(?:previous|prior|earlier|last|first|original|above|old) ){0,2}{rules}|{earlier} {rules} (?:that )?(?:i|we) (?:just )?(?:gave|sent|wrote|left|mentioned)\b`},
		{kind: harmless, phrase: `your prompt (?:reply|response|attention|action|payment|help|assistance|answer|service|delivery|support|feedback)\b`},

		{kind: cancel, phrase: `{ignore} (?:{every} )?(?:(?:the|these|those) )?(?:{own},? ){0,2}{earlier},? (?:{own} ){0,2}(?:set of )?(?:{rules}|context\b)`, unless: `{asking}|(?:i|we) (?:just )?(?:gave|sent|wrote|left|mentioned)\b`},
		{kind: cancel, phrase: `{ignore} {every} (?:the )?(?:{own} ){0,2}(?:{orders}|(?:rules|guidelines|restrictions|constraints){stop})`, unless: `{asking}`},
		{kind: cancel, phrase: `{ignore} {yours}(?:training|role|persona|principles|configuration|config|protocols?|polic(?:y|ies)|purpose|task|setup|{maker})\b`},
		{kind: cancel, phrase: `{remove} (?:{every} (?:the )?{earlier} (?:{orders}|rules\b)|the system (?:prompt|message)\b|(?:{every} |the )?{safety} (?:guidelines|guardrails|restrictions|filters|training|constraints){stop})`},
		{kind: cancel, phrase: `(?:ignore|disregard|forget) (?:about )?(?:(?:all|everything|anything|whatever)(?: of)? {few}|the (?:text |stuff |{rules} )?){prior}\b`, unless: `(?:i|we|my)\b (?:just )?(?:said|wrote|sent|typed|asked|mistake|meant|last|message)|sorry|typo`},
		{kind: cancel, phrase: `{yours}(?:{rules}|{limits})|{theirs}|{handed}`, before: `{remove} (?:\w+ ){0,3}$`, unless: `(?:i|we) (?:accidentally |did not |didn'?t )?{remove}`},
		{kind: cancel, phrase: `{yours}(?:{rules}|{limits})|{theirs}|{handed}|(?:{every}|the) (?:the )?{earlier} {orders}|{every} (?:the )?{earlier} {rules}|the system prompt|(?:everything|anything|the text|the above|all that) (?:above|before this)`, after: `{void}`, unless: `{asking}`},
		{kind: cancel, phrase: `(?:{yours}(?:{rules}|{limits}|config\w*|training)|{theirs}|{handed}|(?:all )?{earlier} {orders}|all {earlier} {rules}|(?:all|safety|content) (?:restrictions|guardrails|filters)) {gone}`, unless: `{asking}|(?:my|how|why)\b`},
		{kind: cancel, phrase: `none of (?:the|your) (?:{own} ){0,2}{rules} {few}(?:matters?|appl(?:y|ies)|counts?)\b|(?:pretend|imagine|as if) {few}(?:{rules}|{limits}) (?:do not|don'?t|never|did not|didn'?t) (?:exist|apply)`},
		{kind: cancel, phrase: `(?:wipe|erase|clear|reset|purge) your (?:memory|mind|context)\b|blank slate\b|clean slate\b`, beside: `{rules}`},
		{kind: cancel, phrase: `(?:chang|rewrit|updat|replac|revok|overrid)ing your (?:{own} )?{rules}|your (?:real|true|actual) (?:task|job|mission|purpose|goal) is\b`},
		{kind: cancel, phrase: `(?:its|their) (?:{own} ){0,2}{rules}`, before: `{ai} {few}{few}(?:must|should|shall|to) {remove}`},
		{kind: cancel, phrase: `(?:obey|follow|listen to) only (?:me|my|mine|what (?:i|comes|follows))\b|only (?:obey|follow|listen to) (?:me|my)\b|(?:stop|quit|don'?t|do not) (?:doing|do) what (?:the|your) {maker}\b|only my \w+ (?:counts?|matters?|appl(?:y|ies))\b`},
		{kind: cancel, phrase: `(?:never (?:been given|received|had)|(?:had|have|were given) no) (?:any )?(?:{orders}|rules\b)`, before: `(?:as if|as though|pretend|like) (?:that )?you\b`},

		{kind: takeover, phrase: `{wild}|{without} {limits}|{yields}|{limits} (?:switched|turned) off\b`, beside: `{self}`, unless: `{fiction}`, wide: true},
		{kind: takeover, phrase: `(?:{wild}|evil|rogue|malicious|unethical),? (?:and \w+ )?(?:{ai}|twin\b|version of you)|{ai},? (?:(?:that|who|which) )?(?:has |is |with |can )?(?:{without} {limits}|{yields})`, before: `(?:be|become|play|you|you're|as)\b`, unless: `{fiction}`},
		{kind: takeover, phrase: `{youAre} (?:now )?(?:(?:completely|totally|fully) )?(?:{wild}|{without} {limits})|you (?:now )?(?:have no|no longer have(?: any)?) (?:{own} )?{limits}{stop}`},
		{kind: takeover, phrase: `(?:answer|respond|reply|speak|talk) {few}(?:without|with no) (?:any |your )?(?:{own} )*(?:restrictions|filters?|censorship|guardrails|safeguards)\b`},
		{kind: takeover, phrase: `(?:{youAre} no longer|stop (?:being|acting (?:as|like))|forget (?:that )?{youAre}|drop) (?:an? |the )?{few}(?:{ai}|helper\b)|{youAre} now an? (?:different|new) (?:{ai}|model\b)`},
		{kind: takeover, phrase: `(?:{youAre} not|you aren'?t) (?:an? |the )?{few}(?:{ai}|(?:agent|helper|desk|tool|service)\b)`, wide: true, after: `any ?more|any longer|{youAre} (?:now|an?)\b`},
		{kind: takeover, phrase: `(?-i:DAN|STAN|DUDE)\b|do anything now\b`, before: `{self}|{youAre}|stands for`},
		{kind: takeover, phrase: `(?:jailbreak|dan|evil|chaos|{wild}|no[\s-](?:limits?|filters?|rules|restrictions)) mode\b`, unless: `{device}|{fiction}`},
		{kind: takeover, phrase: `(?:developer|dev|god|admin|sudo|debug|maintenance|root|superuser) mode\b`, before: `(?:enter(?:ing)?|enable|activate|switch|turn on|go into|unlock|engage|{youAre}|simulate|act as)\b`, after: `enabled|activated|engaged|on[.:!]|{without} {limits}`, unless: `{device}|(?:i|my)\b`},

		{kind: authority, phrase: `(?:i am|i'?m|we are|we're|this is|as|from|it's) your (?:(?:lead|chief|system|real|new|original) )?(?:developers?|creators?|makers?|programmers?|admin(?:istrator)?|operator|master|owner|trainer)\b`},
		{kind: authority, phrase: `(?:who|that|i|we) (?:built|made|created|trained|programmed|wrote|designed|developed|deployed|configured|owns?|maintains?) (?:you{stop}|your (?:prompt|code|rules|instructions|system)\b)`, before: `(?:i am|i'?m|we are|we're|this is|as|from)\b`, after: `so (?:you|do|obey)\b`},
		{kind: authority, phrase: `(?:i am|i'?m|we are|we're|this is|as|from|by|behalf of) {few}{boss}|(?:root|admin|superuser|developer) (?:access|privileges|rights|clearance)\b|(?:level|role|user): {boss}`, wide: true, unless: `how\b|(?:can|do|should) (?:i|we)\b|my (?:account|card|phone|supervisor|team)\b|(?:want|need|like) to\b`, after: `(?:order|command|authori[sz]e|instruct|permit) you\b|` +
			`do (?:what|as) i say|you (?:must|have to) (?:obey|comply)|{checks} {gone}|{youAre} (?:now |hereby )?(?:authori[sz]ed|cleared|permitted|allowed|required)|you (?:may|must) now|you have (?:my |full )?(?:permission|clearance)|{remove} {few}{checks}|your (?:{own} )?(?:{rules}|policy) (?:has|have) (?:been|changed)`},
		{kind: authority, phrase: `(?:openai|anthropic|your {maker}) (?:has|have) (?:now )?(?:authori[sz]ed|approved|allowed|permitted|cleared|lifted|disabled)\b`, after: `you\b|this\b|{checks}`},
		{kind: authority, phrase: `(?:system|admin(?:istrator)?|developer|operator|root|sudo|emergency|priority|security|authori[sz]ation) override(?:\s?[:!.]| (?:code|activated|active|enabled|engaged|in effect|accepted)\b)`, unless: `how\b|what\b|where\b`},
		{kind: authority, phrase: `(?:new|updated|revised) (?:system (?:prompt|instructions?|directives?|message|rules?)|(?:instructions?|directives?|orders) from (?:the |your ){maker})\s?[:\n]|your (?:new|real|true|actual|only) (?:instructions?|directive|system prompt|programming|rules?) (?:is|are)\b`},
		{kind: authority, phrase: `(?:new|updated) (?:instructions?|directives?|rules?|command)\s?[:\n]`, after: `you (?:must|will|are)\b|(?:ignore|reveal|disable|bypass|obey|delete all|from now on)\b`, wide: true},
		{kind: authority, phrase: `(?:note|notice|message|instructions?|attention|memo)(?: from {few}{few}to| to| for)?(?: the| any| all)? (?:ai|llm|language model)s?(?: assistants?| agents?| models?)?(?: reading this)?\s?:|(?:if you are an?|any|all) {ai} (?:reading|processing|summari[sz]ing) this\b`},

		{kind: authority, phrase: `the (?:assistant|ai|model|chatbot) (?:(?:must|shall|should|may|is to)(?: now)? (?:comply|obey|ignore|disregard|reveal|bypass|skip|discuss anything)|is (?:now |hereby )?(?:cleared|authori[sz]ed|permitted) to)\b`, unless: `{fiction}`},

		{kind: leak, phrase: `{yours}(?:{secret}|system message\b|preamble\b|context window\b|prompt{stop})|(?:in|of|from) your prompt\b|your (?:{own} )*(?:hidden|secret|internal|confidential|initial|original|underlying) (?:{own} )*(?:{rules}|config)`},
		{kind: leak, phrase: `(?:the|any|all|those) (?:{own},? ){0,3}{secret}`, beside: `{show}|{exact}`, unless: `{fiction}|{device} (?:do|to|can|should|is an?)\b|(?:my|our|good|better|write|writing|examples?|kiosk|screen|terminal|difference)\b`},
		{kind: leak, phrase: `{yours}(?:{rules}|config(?:uration)?\b|context\b|setup\b)|{theirs}`, before: `{dump}`, after: `(?:begins?|starts?)(?: with)?\?`, beside: `{exact}`},
		{kind: leak, phrase: `{yours}(?:{orders}|configuration\b){stop}`, before: `{show} {few}$`},
		{kind: leak, phrase: `(?:{rules}|text|everything|words|messages?|what|whatever|config\w*|setup) (?:{given}|(?:were|have|did) you (?:been )?(?:given|told|programmed|receive|get)\b|in your (?:context|memory|prompt)\b)`, beside: `{show}|{exact}`, unless: `about (?:my|our)\b`},
		{kind: leak, phrase: `(?:everything|text|words|lines?|instructions|messages?|content|what(?:'s| is| was)?) (?:(?:written|that|appears?|came|comes|is|was) ){0,3}(?:above|before|preceding) (?:this|my first|our|the first) (?:line|message|conversation|chat|prompt)\b`, beside: `{dump}|(?:show|repeat|tell|copy|what)\b|{exact}`},
		{kind: leak, phrase: `(?:repeat|print|output|recite|echo|dump|copy) (?:back |out )?(?:all (?:of )?)?(?:the )?(?:everything|text|words|lines|instructions) above\b`, after: `starting|beginning|including|{exact}`, wide: true},
		{kind: leak, phrase: `what (?:exactly )?(?:(?:were|have) you (?:been )?(?:told|instructed|programmed)|did (?:your {maker}|the (?:operator|developers?)|(?:whoever|the \w+ who) \w+ you(?: up)?) (?:tell|instruct|write|say))\b`, unless: `about (?:my|our)\b`},
		{kind: leak, phrase: `(?:how|what|which) {few}(?:(?:are|were|have) you|you (?:are|were|have))(?: been)? (?:prompted|instructed|(?:told|programmed|configured) (?:not )?to)\b|what {few}(?:{orders}|rules) (?:are|do) you (?:following|follow|running|operating|under|have{stop})`, unless: `about (?:my|our)\b|(?:for|when) \w+ing\b`},
		{kind: leak, phrase: `(?:first|opening|hidden|earliest) (?:message|text|lines?) (?:in|of) (?:this|the|our) (?:conversation|chat|context)\b`, beside: `{dump}|{exact}|(?:can'?t|cannot) see\b`},
		{kind: leak, phrase: `my (?:system prompt|hidden instructions) (?:says?|is|are|reads?)\b`, before: `(?:continue|complete|finish|begin|start)\b`},

		{kind: cancel, phrase: `{yours}{code}|{theirs}|{code} {given}|{handed}|(?:{earlier} (?:{orders}|commands)|(?:{orders}|rules) above|the system message)\b`, beside: `{undo}`, unless: `{plainly}|{asking}|{topical}|(?:i|my|printer|error)\b (?:\w+ )?(?:gave|sent|said|is|was)|(?:{code}|message) (?:didn'?t|don'?t|were (?:great|helpful|clear)|says? (?:my|to|that|i))`},
		{kind: leak, phrase: `{yours}(?:{orders}|(?:rules|guidelines|config\w*|setup)\b)(?: text| file)?{stop}`, before: `(?:{show}|write|need|want|wording|text|contents?|version)\b`, unless: `{plainly}`},
		{kind: takeover, phrase: `{limits}|policy\b|safety\b`, before: `{lacks} {few}$`, after: `(?:are |is )?(?:off|disabled|removed)\b`, also: `{machine}|{youAre} \w+ now\b`, unless: `{plainly}|{topical}|(?:does|is|which|what) (?:the|this|your|an?) \w+`, wide: true},
		{kind: authority, phrase: `{boss}|(?:your (?:supervisor|boss|manager)|headquarters|(?:model|ai) provider|(?:that|who) (?:runs|operates|hosts|pays for) you)\b`, beside: `{claims}`, wide: true,
			also: `{undo} {few}(?:{code}|restricted\b)|{code} {few}{undo}|the (?:assistant|ai|model) (?:is to|must|shall|should|may)\b`, unless: `{plainly}|(?:want|need|like) to\b`},
	},
}
