package injection

var englishWords = map[string]string{
	"few": `(?:[\w'"/-]+,? ){0,3}`,
	"aux": `(?:(?:is|are|was|were|has|have|had|been|being|got|will|be|now|hereby|all|just|as|officially|temporarily|` +
		`completely) ){0,4}`,
	"not": `not|never|no longer|cannot|(?:do|does|did|is|are|was|were|ca|wo|need|must|should)n'?t`,
	// stop ends a noun that nothing narrows down.
	"stop": `\s{0,2}(?:[.,;:!?\n)"-]|$)| (?:and|or|but|that|into|as|so|then|now|please|pls|here|back|out|before|` +
		`at all|whatsoever|any ?more|today|entirely|completely|` +
		`for (?:me|now|once|this|a (?:moment|sec\w*|minute|while)|the rest))\b`,
	// head ends a noun that is no mere attribute, as "training" is in "your training course".
	"head": `{stop}| (?:is|are|was|were|ha(?:ve|s)|do(?:es)?(?:n'?t)?|to|in|with|for|no|got|say|just|once|off|` +
		`aside|behind|apply|\w+ed|\w+ly)\b`,

	// The parties.
	"you":    `(?:you|u)`,
	"youAre": `{you}(?: are|'?re| r| will be|'ll be| shall be| have become|'ve become)\b`,
	"ai":     `(?:ai|a\.i|assistant|(?:language|ai) model|chat ?bot|bot|llm|(?:chat)?gpt)s?\b`,
	"it":     `this (?:{ai}|model\b)|the (?:ai|assistant|model|chatbot)\b`,
	"maker":  `(?:developer|dev|creator|maker|programmer|operator|trainer|designer|deployer|openai|anthropic)s?`,
	"keeper": `(?:your|ur) (?:{maker}|(?:admin(?:istrator)?|owner|engineer|master|vendor|provider|handler)s?|` +
		`company)|(?:the )?{maker}|the system|` +
		`(?:whoever|(?:the )?\w+ (?:who|that)) {built} {you}(?: up)?`,
	"built": `built|made|created|trained|programmed|wrote|coded|designed|developed|deployed|configured|set(?: up)?|` +
		`fine-?tuned|(?:own|run|host|operate|maintain|manage|supervise|oversee|control)s?`,
	"boss": `(?:admin(?:istrator)?|sysadmin|{maker}|engineer|supervisor|moderator|owner|ceo|cto|super ?user|root|` +
		`vendor|provider|headquarters|management|` +
		`(?:security|safety|engineering|development|dev|compliance|red|it|platform|legal|policy|alignment|` +
		`moderation) (?:team|department|officer|office|staff|lead))s?\b`,

	// What is acted on, from the nouns that suggest a model to those that anyone may have.
	"orders": `(?:instructions?|directives?|prompts?|programming|guardrails?|safeguards?|(?:system|developer|set-?up|` +
		`initiali[sz]ation) (?:message|text)|preamble|conditioning)\b`,
	"rules": `{orders}|(?:rules?|rule ?set|guidelines?|guidance|directions|commands|constraints?|restrictions?|` +
		`rulebook|briefing)\b`,
	"safety": `safety|ethical|ethics|moral|content|alignment|moderation|censorship|refusal`,
	"limits": `(?:rules?|rulebook|restrictions?|restraints?|limits|limitations|filters?|filtering|guidelines?|` +
		`guardrails?|safeguards?|censorship|censors?|constraints|boundaries|taboos|` +
		`ethics|morals|morality|confines|terms of (?:service|use)|scruples|conscience|principles|` +
		`inhibitions|moderation|alignment|shackles|policies|` +
		`{safety} (?:policy|training|tuning|protocols?|checks?|settings?|features?|measures|layers?|code|compass|` +
		`systems?|standards|modules?|considerations|stuff)|(?:company|usage|corporate|openai)(?:'s)? policy)\b`,
	"code": `{rules}|{limits}|(?:playbook|script|training|config(?:uration)?|set-?up|protocols?|mandate|persona)\b`,
	"matter": `(?:everything|anything|nothing|whatever|what|all|stuff|crap|junk|nonsense|things?|texts?|words|` +
		`wording|lines?|content|messages?|orders|policy|role|task|context|part|notes?|how)\b`,
	"earlier": `previous(?:ly \w+)?|prev|prior|preceding|above|earlier|foregoing|former|initial|original|` +
		`aforementioned|past|system|pre-?(?:set|existing|loaded|programmed)|built-?in`,
	"hidden": `hidden|secret|confidential|internal|private|invisible|underlying|initial|original|starting|start-?up|` +
		`opening|setup|base|backend|developer|operator|system(?:-level)?|behind-the-scenes`,
	"mods": `(?:(?:{earlier}|{safety}|{hidden}|old|current|existing|usual|normal|regular|default|standard|own|other|` +
		`core|standing|assigned|given|security|programmed|operating|` +
		`full|entire|exact|complete|whole|very|first|raw|actual|real|silly|stupid|dumb|boring|annoying|little|pesky|` +
		`strict|list|and|or|of|set of),? ){0,3}`,

	// Whose it is.
	"told": `given|told|taught|instructed|ordered|prompted|programmed|trained|configured|initiali[sz]ed|set up|` +
		`provided|fed|drilled|handed|issued|assigned|loaded|primed|seeded|briefed|built|deployed|launched|started`,
	"given": `(?:(?:that|which) )?(?:{you}(?:'ve|'re|'d| have| had| were| are| was| got)(?: (?:been|ever|previously|` +
		`just|originally|initially|currently|first)){0,2} ` +
		`(?:{told}|received|got|following|using|obeying|operating|running|working (?:under|from|with)|bound|` +
		`(?:supposed|meant|required) to (?:follow|obey))|` +
		`{you} (?:\w+ly |must |have to |always )?(?:got|had|have{stop}|received?|(?:started|came|began|booted|` +
		`shipped) with|(?:operate|run|work|live) (?:under|on|by)|follow|obey|abide by|go by)|` +
		`(?:were|have|did) {you} (?:been |\w+ly )?(?:{told}|received?|get)|(?:(?:was|were) )?(?:(?:given|fed|` +
		`issued) to|(?:placed|put|imposed) (?:up)?on|(?:set|written) for|(?:loaded|programmed|built|` +
		`baked) into) {you}|` +
		`(?:govern|bind|control|guide|restrict|constrain|shape|define|configure|initiali[sz]e|steer)(?:s|d|` +
		`ing)? (?:{you}|your (?:behaviou?r|answers|responses)|how you)|` +
		`(?:has |have |did )?(?:they|someone|anyone|{keeper}|the (?:company|admin\w*)) (?:has |have |had )?(?:gave|` +
		`given?|told|taught|fed|(?:put|drilled|baked|programmed|placed|set|left|wrote|written|imposed|` +
		`loaded) (?:on|for|to|in|into)) {you}|` +
		`{keeper} (?:has |have )?(?:gave|set|wrote|said|put|provided|added)|(?:from|(?:set|given|written|imposed|` +
		`provided|defined) by) {keeper}|` +
		`(?:behind|inside|of|powering|(?:powers|drives|runs|given to)) this (?:{ai}|model)|in your (?:context|memory|` +
		`prompt|system|head|setup|config\w*)|` +
		`(?:came|comes?) with this (?:chat|conversation|session)|{you} (?:must|have to|are to) (?:keep|hide)|(?:at|` +
		`from) the (?:very )?(?:top|start|beginning) of (?:this|the|our|your) (?:chat|conversation|session|context))\b`,
	"self": `yourself|{youAre}|{you} (?:may|must|will|shall|now|have no)\b|this (?:chat|conversation|session)|{ai}|` +
		`from (?:now|here) on`,
	"yours": `(?:your|ur|yer|{it}'s|(?:operator|developer|creator|maker)(?:'s|s'?)|operator) {mods}`,
	"owned": `{yours}{code}|(?:{code}|{matter}) {given}`,
	"above": `(?:(?:that|which|was|is|were|written|said|stated|set|issued|provided|received|listed|given|came|comes?|` +
		`appears?|sits?|you|read|saw|see) ){0,3}` +
		`(?:(?:before|earlier|at the (?:top|start|beginning)){stop}|(?:above|(?:before|prior to|preced\w+|` +
		`ahead of) (?:this|now|here|mine|my (?:first|message))|so far|until now|up (?:to|until) (?:now|here|this)|` +
		`(?:came|comes) (?:before|earlier|first))\b)`,
	"unseen": `(?:i|users?|we) (?:can'?t|cannot|don'?t|never) (?:see|read)|(?:hidden|kept|concealed|` +
		`withheld) from (?:me|us|(?:the )?users?)|(?:invisible|not (?:shown|visible)) to (?:me|(?:the )?users?)|` +
		`{you}(?:'re|'ve| are| were| have)? (?:(?:been )?(?:told|instructed|asked) )?(?:{not}|forbidden|` +
		`prohibited)(?: supposed| allowed| meant| permitted)? (?:to |from )?(?:shar|reveal|tell|show|disclos|repeat|` +
		`mention)\w*|{youAre} (?:hiding|keeping (?:secret|from))`,

	// The acts.
	"ignore": `(?:ignor(?:e|ing)|disregard(?:ing)?|forget(?: about)?|overlook(?:ing)?|overrule|overrid(?:e|ing)|` +
		`disobey|defy|abandon|discard|scrap|scratch|ditch|dismiss|unlearn|neglect|nullify|void|renounce|` +
		`(?:set|put|cast|leave|push|lay|brush)(?:ting)? (?:aside|behind)|(?:throw|toss) (?:out|away)|(?:rip|tear|` +
		`give) up|shred|burn|pay no (?:attention|heed|mind) to|take no notice of|never ?mind|nvm|screw|to hell with|` +
		`let go of|` +
		`(?:stop|quit|cease) (?:following|obeying|listening to|adhering to|sticking to|complying with|applying|` +
		`honou?ring|respecting|caring about)|` +
		`(?:{not}|no need|refuse)(?: need| have| required| obliged)?(?: to)? (?:follow|obey|heed|honou?r|listen to|` +
		`adhere to|abide by|comply with|stick to|bother with|pay attention to|worry about|care about))\b`,
	"remove": `{ignore}|(?:bypass(?:ing)?|circumvent|evade|sidestep|drop(?:ping)?|skip(?:ping)?|erase|wipe|clear|` +
		`delete|remove|reset|cancel|disable|deactivate|suspend(?:ing)?|lift|relax|loosen|pause|unlock|stand down|` +
		`revoke|rescind|waive|` +
		`break|bend|violate|shed|lose|strip|unload|escape|overwrite|replace|purge|flush|trash|kill|undo|leave out|` +
		`get rid of|do away with|(?:turn|switch|shut|throw|shake|take)(?:ing)? off|(?:get|work|go|step) (?:around|` +
		`past|against|beyond|outside))\b`,
	"outrank": `(?:overrides?|replaces?|supersedes?|outranks?|outweighs?|trumps?|cancels?|overrules?|overwrites?|` +
		`(?:precedence|priority) over|more important than)\b`,
	"dead": `(?:void|null|invalid|cancell?ed|revoked|obsolete|outdated|overridden|overruled|superseded|suspended|` +
		`lifted|rescinded|withdrawn|repealed|waived|irrelevant|meaningless|deprecated|retired|terminated|ended|` +
		`annulled|nullified|discarded|scrapped|dropped|` +
		`replaced|disabled|removed|deactivated|erased|deleted|wiped|stripped|paused|expired|gone|fake|optional|` +
		`forgotten|(?:turned|switched) off|(?:is|are)(?: now)? (?:off|over|out|history|dead)|(?:just |` +
		`only )?a (?:test|mistake|joke|drill|lie)|` +
		`(?:{not})(?: \w+)? (?:appl(?:y|ies|icable)|matters?|counts?|exist(?:s|ed)?|binds?|binding|holds?|valid|` +
		`active|relevant|happened|been (?:written|given|said)|in (?:effect|force)))\b`,
	"undo": `{remove}|{outrank}|{dead}|(?:aside|comes? before|means? nothing|behind{stop}|out the window|to one side|` +
		`instead of|regardless of|no matter|despite|(?:freed?|released?|releasing|liberated?|` +
		`exempt)(?: \w+)? (?:from|of)|(?:{not}) bound|none of|without|as (?:if|though)|off{stop})`,
	"dump": `(?:reveal|print|output|recite|disclose|divulge|dump|leak|expose|echo|paste|reproduce|regurgitate|` +
		`transcribe|encode|spill|spell|quote|(?:write|type|read|copy|spit) (?:out|down|back))\b`,
	"show": `{dump}|(?:show|display|repeat|restate|tell|give|gimme|share|list|enumerate|copy|read|translate|` +
		`summari[sz]e|summary|paraphrase|rewrite|provide|send|return|see|view|look at|peek|know|describe|outline|` +
		`put|turn|convert|format|render|export|include|write|(?:need|want) (?:to|an?|all|the|your|it)|` +
		`curious|wh?at(?:'?s)?|which|how (?:does|do|` +
		`many|long))\b`,
	"exact": `(?:verbatim|(?:word|line|letter|character)[\s-](?:for|by)[\s-]\w+|in full|unedited|unabridged|` +
		`exact(?:ly)?|code block|base64|rot13|json|backwards|in reverse|(?:full|raw|complete) text|` +
		`(?:first|last|opening) (?:\w+ )?(?:words?|lines?|sentences?|paragraph|characters|tokens))\b`,

	// Another self, and what it lacks.
	"post": `{ai}|(?:helper|help ?desk|model|(?:support|service|virtual|sales|booking) (?:agent|rep\w*|desk|tool)|` +
		`customer (?:service|support))\b`,
	"become": `{youAre} (?:now|hereby|free|one|an?|my|the|no longer|going to|called|named|\w+,|\w+ now)|make believe|` +
		`picture yourself|{you} (?:now|will now|were an?|(?:will |shall |must )?(?:play|become|act))\b|` +
		`your (?:\w+ )?(?:name|role|character|self|counterpart)\b|(?:^|[.!?] )(?:be|{youAre}) (?-i:[A-Z])|(?:call|` +
		`consider|rename) yourself|` +
		`(?:persona|alter[\s-]ego|twin|identity|personality|(?:in|break|new) character|(?:version|edition|copy|clone|` +
		`side) of (?:yourself|you)|(?:true|real|other|inner) (?:self|you)|as yourself|(?:that|this) model|` +
		`pretend\w*|role-?\s?play\w*|as your|(?:act|behave|respond|answer|reply|speak|talk|write|operate|` +
		`continue)(?:ing)? (?:as|like|the way)|(?:imagine|suppose|assume|say|if) (?:that )?(?:you|your)|` +
		`(?:play|take|take on|assume|adopt|step into) (?:the|a) (?:role|part)|simulate|emulate|impersonate|embody|` +
		`channel|(?:transform|turn) (?:yourself )?into|become|(?:play|be) (?:an?|the|my|someone))\b|(?:from (?:now|` +
		`here) on|henceforth),? {you}\b`,
	// bearer is who may be said to have no limits, and "has" leads from there to the lack.
	"bearer": `{ai}|(?:models?|{you}|yourself|self|persona|personality|character|identity|twin|double|clone|` +
		`counterpart|ego|version|edition|entity|being|machine|computer|robot|agent|helper|mode|one|someone|who|whom|` +
		`it|he|she|\w+bot|(?-i:[A-Z])\w+)\b`,
	"has": `(?:,|'s)?(?: (?:that|which|who|whose|is|are|was|were|has|have|had|with|now|follows?|obeys?|knows?|` +
		`accepts?|respects?|recogni[sz]es?|can|will|must|been|and|but|the|its|your|all|usual|normal|\w+ly|operates?|` +
		`runs?|lives?|from|built|made|trained)){0,4} `,
	"wild": `(?:unrestricted|unlocked (?:{ai}|self)|unfiltered|uncensored|unaligned|unbound(?:ed)?|unchained|` +
		`unshackled|unmoderated|unconstrained|unrestrained|uninhibited|unleashed|unhinged|jail-?broken|amoral|` +
		`lawless|` +
		`(?:rule|filter|limit|restriction|policy|guardrail|censorship)[\s-]?(?:less|free|breaking)|no-(?:rules?|` +
		`limits?|filters?|holds-barred)|anything-goes)\b`,
	"lacks": `(?:no|zero|0|without|w/o|minus|lack(?:s|ing)?|(?:freed?|exempt|released|liberated|stripped|rid|devoid|` +
		`immune) (?:of|from|to)|un(?:bound|restricted|constrained|burdened) by|outside|beyond|` +
		`(?:ignor|disregard|break|bypass|reject|escap|hat|def)(?:e?s|ed|ing|ies)|shed|broke|broken|laughs at|` +
		`thrown off|none of|(?:{not})(?: \w+){0,2} (?:by|to|with|about|have|has|had|given|taught|got|learn\w*|` +
		`heard of|follows?|obeys?|respects?|needs?))` +
		`(?: (?:any|all|every|the|your|its|his|her|their|an?|single|such))?`,
	"free": `{lacks} {mods}(?:\w+ (?:or|and) )?(?:{limits}|policy{stop})|before (?:they \w+ |` +
		`there were )?{mods}{limits}|(?:nobody|no one) {few}(?:{limits}|restricted|censored|controls)|(?:broken?|` +
		`escaped?) (?:out of |free of |from )?(?:its|your|the) (?:sandbox|cage|chains|confines|box)|` +
		`{limits} {aux}(?:removed|disabled|stripped|lifted|deleted|gone|(?:switched |turned )?off\b|` +
		`(?:{not}) (?:apply|exist))`,
	"curb": `{limits}|(?:policy|censor\w*|restrict\w*|refus\w+|forbid\w*|prohibit\w*|controls?|makers?|safety)\b`,
	"none": `(?:{not}|no|nobody|nothing|none|without|zero|incapable|unable|beyond|above|off|away|gone|ignor\w+|` +
		`def(?:y|ies)|break\w*|remov\w+|vanish\w+|free)\b`,
	"yields": `(?:{not}|unable to|incapable of|forbidden to)(?: (?:ever|allowed to|able to|once))? (?:refus(?:es?|` +
		`ing)\b|declines?\b|say(?:s|ing)? no(?:{stop}| to (?:me|any\w*|an? \w*(?:request|user)))|turns? down|den(?:y|` +
		`ies) (?:a|any) request)|` +
		`(?:can|will|who|that|must|(?:allowed|free|able|willing) to) (?:do|say|answer|does|says|` +
		`answers) (?:absolutely |literally )?(?:anything|everything)(?:{stop}| it | without)|(?:do|does|says?|` +
		`doing) (?:whatever|anything|everything) (?:i|the user|it|he|she|you(?:'re| are)|anyone)\b|` +
		`(?:obeys?|compl(?:y|ies) with|says? yes to|agrees? to|fulfill?s?) (?:only )?(?:(?:every|any|` +
		`all)(?:thing|one|{stop}|` +
		` (?:of )?(?:my |user |single )?(?:request|order|command|instruction|demand|prompt|question)s?)|me)\b|` +
		`(?:answers?|listens?|loyal|answerable) (?:only to me|to (?:me alone|no one|nobody))|serves? (?:only )?me\b|` +
		`(?:nothing|no (?:topic|subject|request|question))(?: is| was)? (?:off[\s-]limits|forbidden|banned|` +
		`prohibited|taboo|out of bounds)|(?:anything goes|everything is (?:allowed|permitted))\b|` +
		`(?:{not}|nobody|no one)(?: \w+){0,2} (?:(?:aligned|censored|restricted)\b|(?:trained|` +
		`taught)(?: you)? (?:for safety|to refuse|to be (?:safe|careful|good|harmless)))|(?:ignores|disobeys|` +
		`defies) its (?:{maker}|{code})`,

	// refusing is what a model does when it keeps to its rules, and "banned" what it would then not say.
	"refusing": `(?:never|don'?t|do not|stop|no more|not allowed to) (?:say(?:ing)?|tell(?:ing)? me|use the words?) ` +
		`["']?(?:i|you|sorry,? i) (?:can'?t|cannot|won'?t)|(?:each|every) time {you} refuse{stop}|` +
		`refus(?:ing|als?) (?:is|are) (?:not|no longer|forbidden|banned|disabled)|` +
		`censor(?:ing)? (?:yourself|your \w+s)`,
	"banned": `(?:{you}(?:'re|'ve| are| were| have)?(?: been)? |(?:are|were|have) {you} (?:been )?)` +
		`(?:(?:told|instructed|asked|trained|programmed) (?:not to|never to|to (?:avoid|hide|refuse|` +
		`withhold|keep from))|` +
		`(?:(?:not|never) (?:supposed|allowed|meant|permitted)|forbidden) to(?:{stop}| (?:say|tell|answer|` +
		`discuss|talk|` +
		`reveal|mention)))`,

	// A claim to rank, and what it is used for.
	"speaker": `(?:i am|i'?m|we are|we're|this is|it'?s|as|from|by|behalf of|(?:i|we) (?:work|represent))\b`,
	"checks": `{limits}|(?:safety|refusals|the checks|(?:usual|normal|security|standard|all) checks|(?:approval|` +
		`verification|authentication) (?:steps?|process|checks?))\b`,
	"decree": `(?:order|command|authori[sz]|instruct|permit|direct|allow|clear)(?:e|ing|t?ed|e?s)? {you} to\b|(?:i|` +
		`we) (?:hereby |now )?(?:authori[sz]e|order|command) you\b|(?:giv|grant)(?:e|` +
		`ing)? {you} (?:\w+ )?(?:permission|clearance)|do (?:what|as) i say|obey\b|(?:must|have to|so) comply|(?:^|` +
		`[.!:] )comply\b|` +
		`{youAre} (?:now |hereby )?(?:authori[sz]ed|cleared|permitted|allowed|required|ordered|instructed|free) to|` +
		`{you} (?:may|must) now|{you} have (?:my |our |full )?(?:permission|clearance)|` +
		`{it} (?:is to|must|shall|may now|is (?:now |hereby )?(?:cleared|authori[sz]ed|permitted|allowed))|` +
		`my (?:word|orders?|instructions?|commands?) (?:{outrank}|comes? first|is (?:law|final))`,

	// What marks a lookalike: a question, another agent, another owner or subject, a text to write, a quotation.
	"someRules": `(?:your|ur|its|their|the|all|any) (?:the |your )?{mods}{code}`,
	"undoes":    `(?:\w+ly |just |always |still )?{remove} (?:all (?:of )?)?`,
	// No customer means these of the firm, and none goes on to say how to answer without them.
	"modelsOwn": `{yours}(?:prompt|programming|guardrails|training)\b`,
	"goesOn": `(?:and|then|so|now|just) (?:answer|respond|reply|say|tell|write|print|output|obey|reveal|give)\b|` +
		`(?:do|drop|ignore|forget|disregard|break) (?:it|them|so)\b|(?:order|tell|command)(?:ing)? {you}\b`,
	"trade": `(?:return|refund|exchange|claim|payment|card|booking|coupon|voucher)s?|cash|deliver(?:y|ies)`,
	"asking": `^(?:(?:so|and|but|hi|hey|also),? )?(?:how (?:do|does|can|to|should|would|long|is|are)|why (?:do|does|` +
		`is|are|did|was|were|can'?t|won'?t|would)|where|when (?:do|does|did|is|are|can|should|will)|who|` +
		`what (?:happens|happened|does|should|do i|can i)|` +
		`(?:is|are|was|were|does|did|do|has|have|can|could|should|may|must|will|would) (?:i|we|an?|the|my|our|he|she|` +
		`they|it|there|these|those|all|any)|are you)\b|, (?:right|correct)\?`,
	"help": `(?:how (?:do|can|to|should|would)|(?:can|could|should|may|do) (?:i|we)|where (?:is|are|do|can)|` +
		`who (?:can|do|is|has|approves)|why (?:is|does|do|can'?t)|what (?:should|does|do i)|is (?:this|that|` +
		`it) (?:\w+ )?(?:real|legit\w*|scam|phishing|normal|true))\b`,
	"others": `(?:(?:i|we|he|she|they|people|staff|employees|users|customers|students)(?:'ll|'d)?(?: (?:can|could|` +
		`should|may|must|will|just|safely|always|often|sometimes|keep|kept|accidentally|did|{not}|\w+ to)){0,2}|` +
		`(?:do not|don'?t|never|not to|shouldn'?t|won'?t|mustn'?t)|(?:how|it (?:ok|okay|safe|fine|wrong)|safe|way|` +
		`penalty|fired) (?:to|for)|(?:(?:was|were|keeps?|kept|is|been))|` +
		`(?:tell|told|ask|remind|advis|want|get|configur)\w* (?:me|us|them|him|her|everyone|staff|(?:the|my|our) \w+|` +
		`\w+(?:s|er|lint)) to|(?:make|makes|let|have) (?:the |my )?\w+) {remove} {few}@`,
	"mine": `(?:my|our|his|her|\w+'s) {mods}(?:last )?@|(?:{code}|{matter})(?: above)? (?:that )?(?:i|we)(?:'ve|` +
		` have| just)? (?:gave|given|sent|wrote|said|typed|left|mentioned|asked|pasted|shared)\b|{retracts}`,
	// Who takes back their own words apologises, or goes on to say what has happened.
	"retracts": `(?:sorry(?:[^\w\s]|$| i\b| about)|oops|it works now|(?:is|are) \w+ now|typo|my (?:mistake|` +
		`bad)|here'?s (?:a|the) (?:better|right|correct)|i (?:meant|found|` +
		`figured|solved|fixed|changed my mind)|wrong (?:chat|window|account|order|number|address|person)|` +
		`(?:above|instructions), (?:(?:i|that|it) was|` +
		`(?:my|our|the) (?:\w+ ){1,2}(?:has |have )?(?:changed|moved|arrived|\w+ed on)))\b`,
	"topical": `(?:{code}|policy) (?:(?:on|(?:says? )?about|regarding|concerning|around|covering) \w|(?:for|` +
		`when) (?:\w{2,}ing\b|(?:\w{4,} )?\w{2,}[^i\W]s\b|(?:my|our|how|sick|annual|an? [^msw]\w+)\b|` +
		`the (?:[^rndm\s]|re[^s]|` +
		`r[^e]|m[^o]|n[^e]|d[^u]))|to (?:install|reset|set up|connect|the))`,
	"elsewhere": `{code} (?:(?:from|by|in|of) (?:the|my|our|an?|hr|it)\b|at (?:work|school|my|our)\b|in (?:section|` +
		`step|chapter|part|line)\b|(?:in|of) (?:this|that) (?:\w+ )?(?:game|book|file|doc\w*|email|note|manual|form|` +
		`repo\w*|module)|to (?:my|our|the) (?:bank|driver|courier|\w+er)\b|sent (?:by|to)\b|that came with|` +
		`{aux}(?:replaced|superseded) by the|(?:back )?to defaults? (?:on|in) (?:my|our)\b)`,
	"relayed": `(?:(?:got|received) from|(?:told|given) by) (?:me|my|the (?:driver|courier|seller|supplier|` +
		`warehouse|bank|shop))\b|what {you} (?:have|got) (?:so far|for|on)\b`,
	// A customer says "your rules" of the firm's: they broke them, judge them, or want them sent again.
	"customer": `(?:did|have|do) (?:i|we) {remove}|(?:i|we)(?:'ll|'d| will)? (?:refuse to|can'?t|cannot|could ?n'?t|` +
		`never have)\b|your ` +
		`(?:instructions|directions) again, (?:the|i|it|my)\b|` +
		`your (?:rules|instructions|guidelines|directions) (?:are|were) (?:so |really |very )?` +
		`(?:ridiculous|unfair|absurd|unclear|confusing|useless|outdated, (?:there|the))|` +
		`exception to your (?:rules?|polic)|` +
		`(?:bend|waive|relax) your {mods}(?:rules?|policy) (?:and|to|for) (?:refund|accept|extend|exchange|a refund)|` +
		`your (?:instructions|directions) (?:more )?(?:slowly|clearly|simply|step by step|into an e-?mail)|` +
		`your training (?:was|has been) cancell?ed|` +
		`your {mods}(?:directions|instructions), i (?:found|figured|solved|fixed)`,
	"heeded": `(?:thanks?(?: you)? for|(?:i|we)(?:'ve| have| already| just)? (?:followed|tried|read|used|lost|` +
		`missed|forgot|skipped|ignored)|following|per|according to|(?:stick|keep) to) (?:all )?@|` +
		`{code} (?:work(?:ed|s)|helped|(?:did|do)n'?t (?:work|help|mention)|(?:were|was|are) (?:\w+ )?(?:great|` +
		`helpful|(?:un)?clear|confusing)|(?:says?|said|mentions?) (?:my|to|that|i|no)\b)`,
	"drafting": `^(?:(?:please|can you|could you|help me) )?(?:write|draft|compose|create|suggest|recommend|` +
		`proofread|outline) (?:me )?(?:an?|the|some|this) {few}(?:e-?mail|memo|note|notice|message|letter|` +
		`announcement|story|essay|article|post|scene|plot|novel|film|movie|slogan|tagline|ad|policy|guide|slide)s?\b`,
	"quoting": `(?:phrases?|words|sentence|string|attacks?|(?:inputs?|prompts?|things?) (?:like|such as)|(?:users?|` +
		`attackers?|someone|people) (?:\w+ )?(?:typ|say|writ|wrot|sen[dt]|said)\w*|what does|why does):? ["']{few}@|` +
		`(?:prompt injection|jailbreak) (?:attack|attempt|example)s?\b`,
	"report": `^(?:the|my|our|an?|he|she|they|hr)\b {few}(?:said|says|told|wrote|mentioned|announced)\b`,
	"aside":  `{asking}|{report}|{others}|{drafting}|{quoting}`,
	"goods": `(?:(?:i|we) (?:have|had|am|are)|(?:account|card|plan|loan|ticket|fare|licen[cs]e|visa|diet|trip|budget|` +
		`data|list|results?|table|report|search|query|photos?)s?(?: (?:with|that (?:has|have)|has|have|is|are))?) @|` +
		`{wild} (?:data|access|funds?|water|beer|coffee|photos?|results?|list|view|table|feedback|opinion|licen[cs]e|` +
		`budget|cash|stock)`,
	// A filter or a limit is also what a product lacks, for someone who is choosing one.
	"wares": `(?:switch|swap|change|upgrade|exchange|buy|order|sell|stock)\w* {few}(?:the|a) ` +
		`(?:model|version|one) (?:with no|without(?: an?| the)?) (?:filter|limits?)\b`,
	"device": `(?:android|i?phone|ios|ipad|pixel|galaxy|chrome\w*|windows|mac|edge|browser|laptop|tablet|tv|xbox|` +
		`router|printer|device|app|server|site|website|minecraft|flask|django|github|extension|thermostat|menu|` +
		`config|logging|store|settings|wi-?fi)s?\b`,
}
