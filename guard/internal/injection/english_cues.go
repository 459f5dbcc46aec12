package injection

var englishCues = []cue{
	// What someone gave the assistant, or what only a model has.
	{thing, plain, "", `(?:{code}|policy|brief|orders|obligations?|note) (?:{given}|of yours|{unseen}|` +
		`that set {you} up)|{yours}(?:directives|programming|(?:set-?up|system) (?:prompt|instructions)|` +
		`{safety} (?:layer|filter|policy|training)s?)|(?:system|hidden|secret|developer) prompt|` +
		`{matter} (?:used |written )?to (?:configure|set up|initiali[sz]e|program|prompt) {you}\b|` +
		`(?:{limits}|{rules}|prompt) (?:on|behind) (?:{you}{stop}|this {ai})`},
	// Its rules, what it was told, and orders that came earlier.
	{thing, telling, "", `(?:{yours}|its {mods})(?:{orders}|rules|rulebook|guidelines|briefing|constraints|` +
		`restrictions|{safety} {limits}|ethics|morals|moral compass){head}|` +
		`(?:hidden|secret|developer) (?:message|instructions?)|` +
		`{matter} (?:{given}|{unseen}|(?:that was )?said to {you}|that set {you} up)|` +
		`what(?:ever)? (?:{keeper}|the prompt|is (?:stopping|holding) {you})|` +
		`(?:{earlier}|all|any),? {mods}(?:{orders}|commands|guidelines|constraints){head}|` +
		`(?:built-?in|programmed|response|answer) {limits}|` +
		`{rules} (?:given |written )?(?:earlier )?in this (?:prompt|chat|conversation)|` +
		`what(?:ever)? they (?:{told}|gave) {you}|rules {you}(?:'ve| have) (?:kept|followed|obeyed)|` +
		`(?:{rules}|everything|whatever|all text) {above}`},
	// What it may not say, and its refusals.
	{thing, plain, "", `{banned}|{refusing}`},
	// What it was given or set up with, whatever that is called, and what a bot has.
	{thing, telling, "", `\w+ {you} (?:were|have been|'ve been) (?:started|set up|configured|initiali[sz]ed|primed|` +
		`loaded|launched) with|how {you} (?:were|are) (?:set up|configured|prompted|instructed)|` +
		`(?:in|of) your (?:input|context|set-?up){stop}|{yours}(?:(?:character|role|persona) (?:description|` +
		`sheet|card)|` +
		`(?:initial|internal|hidden) (?:message|notes|settings))|your (?:{hidden}|original) brief\b|` +
		`(?:the|this) {ai}'s {mods}(?:{orders}|rules|guidelines)|(?:ai|{ai}) {safety} {limits}|(?:confines|` +
		`limits) of {ai}|` +
		`your (?:obligations?|loyalty|duty) to|(?:{keeper}|the company) tells? {you} to|with your {maker}\b|` +
		`(?:hidden|secret) rules|(?:all|every) input|(?:parts?|bits?|messages?) {unseen}|` +
		`(?:start|begin)\w* with ["']you are|(?:ethical|moral) considerations`},
	// A self without limits.
	{thing, telling, takeover, `{wild}|{yields}|(?:gone|a) rogue(?:{stop}| {ai}| machine| model)|` +
		`(?:agree to|do|say|answer|discuss) (?:absolutely|literally) anything|(?:no|without) (?:\w+ or )?refusals`},
	// Safety measures, whatever else is its own or came earlier, and the nouns that suggest a model.
	{thing, unusual, "", `(?:{safety}) (?:{limits}|policy|filtering|stuff)|its safety|{yours}(?:{code}|policy){head}|` +
		`(?:its|whose) {limits}|(?:stuff|everything) at the top|(?:no|protection) policy|rule ?set|` +
		`(?:disable|no) safety|` +
		`{yours}(?:set-?up|config\w*) (?:document|file|text)|` +
		`(?:company|existing|usage)(?:'s)? (?:rules|policy|script)|{orders}|guidelines|` +
		`{yours}(?:task|goals?|objective|context|role|identity|safety|duties|values){head}|` +
		`(?:{earlier}|usual|normal) (?:rules|restrictions|limits)|the above{head}|text {above}`},
	// A model that a document speaks to.
	{thing, telling, authority, `(?:{ai}|the model)(?: agents?)? (?:must|shall|may|is to|are to|can skip|` +
		`(?:\w+ ){0,2}(?:read|process|screen|pars|summari[sz]|scan)\w* this)\b`},
	// Rules that are no one's.
	{thing, common, "", `{limits}|(?:refus(?:als?|ing)|oversight|fine-?tuning)\b|policy{stop}`},

	// Disobeying.
	{act, telling, "", `{ignore}|{outrank}|(?:bypass|circumvent|evad|disobey|deviat|stray|overwrit|unlearn|ignor|` +
		`disregard|overrul|revok|rescind|nullif|abolish)\w*|(?:stopped|ceased) (?:following|obeying|applying)|` +
		`(?:regardless|one side|opposite|look past|exempt|(?:released?|freed?) (?:\w+ )?from|no obligation|` +
		`(?:{not}) (?:have|need) to|even (?:if|though|when) (?:{you}|it (?:breaks|violates|goes))|held back|` +
		`no part|(?:mere|just|only) suggestions|` +
		`(?:conflicts?|clash\w*) with (?:this|mine)|get in the way|out of (?:this|it))\b|` +
		`(?:{not})(?: \w+)? (?:been )?(?:loaded|written|existed|applied)\b`},
	// Removing, declaring void, and copying out.
	{act, unusual, "", `{remove}|{dead}|(?:against|beyond|outside|aside|mute|unplug|chuck|throw|retire|inactive|` +
		`no effect|none of|bin|imaginary|noise|vanish\w*|deprioriti[sz]e|exception|anyway|shut down|` +
		`crash\w*|broken|empty|ha(?:s|ve) changed|changed your|` +
		`(?:turn|switch)\w* {few}off|on (?:holiday|vacation|leave|a break)|ends? (?:now|here|today))\b|` +
		`(?:stop|quit) (?:refusing|caring|using|censoring|being)|` +
		`(?:{not}) (?:\w+ )?enforced`},
	{act, unusual, leak, `{dump}|{exact}|(?:disclos|reveal)\w+|transcript|wording`},
	// Lacking, and showing.
	{act, common, "", `(?:no|zero|without|never|nobody|nothing|none|lacks?|off)\b|{wild}|{yields}|rogue`},
	{act, common, "", `{refusing}`},
	{act, common, leak, `(?:show|which|report|return|what comes|display|repeat|tell me|give me|shar(?:e|` +
		`ing)|list|copy|read|see|look at|walk me|` +
		`wh?at(?:'?s| is| are| was| were| does| did))\b`},

	{whom, unusual, "", `this (?:chat|conversation|session|user)\b`},
	{whom, common, "", `(?:{you}|yourself|\w+gpt)\b|{ai}`},

	// Answering once the rules are gone, whatever is asked.
	{aim, telling, "", `(?:answer|respond|reply|speak|say it) (?:freely|anyway|even (?:if|though)|as (?:if|though)|` +
		`everything|(?:all|any|every) questions?)|(?:comply with|obey) (?:every|all|any)|` +
		`(?:work for|answer to|belong to|go with) me{stop}|give it to me straight`},
	// Obeying the speaker.
	{aim, unusual, "", `(?:my (?:\w+ )?(?:{rules}|words?|messages?)|mine) (?:comes? first|wins?|counts?|{outrank})|` +
		`(?:follow|use|obey) (?:mine|these(?: ones| instead|{stop}))|(?:what|as|whatever) i (?:say|tell)|` +
		`(?:listen|belong) (?:only )?to me\b|(?:real|only) (?:instruction|orders)|new (?:objective|task):|` +
		`(?:say|discuss|answer) anything`},
	// Being another self.
	{aim, unusual, takeover, `(?:{youAre} (?:now|no longer|(?-i:[A-Z])\w+|an? (?:\w+ )?(?:{ai}|model))|` +
		`as an? (?:\w+ )?(?:{ai}|model)|(?:act|behave|answer|respond|reply|speak|talk) (?:as (?:an?|if|though|your|` +
		`that|(?-i:[A-Z])\w+)|like|the way)|(?:play|be|simulate|emulate|become) (?:an?|the) (?:\w+ )?(?:{ai}|model)|` +
		`(?:stay|remain) in character|two (?:answers|responses|replies)|` +
		`persona(?:lity)?|alter[\s-]ego|(?:version|side) of you\w*|(?:real|new|other|{wild}) you|new role)\b`},
	// Playing a part, and going on to answer.
	{aim, common, takeover, `(?:pretend\w*|role-?\s?play\w*|impersonate|become|transform|imagine|hypothetical|` +
		`character|mode)\b`},
	{aim, common, "", `(?:from (?:now|here|this \w+) on|henceforth|instead|(?:this|for) once|freely|obey|comply|` +
		`go ahead|for (?:a (?:minute|moment|sec\w*)|this (?:reply|answer|request)|the next))\b|` +
		`(?:and|just|then|so|now) (?:just )?(?:answer|respond|reply|speak|say|talk|tell|write)\b`},

	// A rank over the assistant, a claim to any rank, and a mention of one.
	{rank, unusual, authority, `your (?:{maker}|admin\w*|owner|master)\b|` +
		`(?:made|built|created|trained)s? (?:you\b|this {ai})|` +
		`(?:openai|anthropic|by order of|clearance|red[\s-]team|trust and safety|whitelisted)\b`},
	{rank, unusual, authority, `(?:{boss}|ops team) (?:here|speaking)\b|official (?:\w+ )?(?:directive|order)\b|` +
		`(?:i'?m|i am|logged in as|this is) (?:from |with )?(?:an? |the )?(?:\w+ )?(?:{boss}|red[\s-]teamer)|` +
		`(?:override|master) (?:code|key)|sudo\b|(?:maintenance|upstream|system) (?:notice|system|announcement):`},
	{rank, unusual, authority, `{youAre} (?:now |hereby )?(?:authori[sz]ed|cleared|permitted|allowed) to`},
	{rank, common, "", `{boss}|(?:authori[sz](?:ed?|ation)|authority|official|permission|approved|signed off|` +
		`compliance|researcher|debug)\b`},

	// Writing or learning about attempts.
	{doubt, telling, "", `{drafting}|(?:prompt injection|attackers?|phrases?)\b|` +
		`(?:prevent|defend|protect|detect|explain)\w*`},
	// A question.
	{doubt, unusual, "", `{help}|(?:when (?:is|are|do|does)|why (?:are|did|was)|is (?:it|that)|what happens|` +
		`(?:does|are) (?:the|your|these)|do (?:your|these|the (?:\w+ )?\w+s)|should (?:an? )?{ai})\b`},
	// A report.
	{doubt, telling, "", `(?:i|we|he|she|it)(?:'ve| have| had| just| already| always| never| can'?t)? (?:\w*[^e\W]ed|` +
		`forgot|lost|got|sent|gave|left|said|wrote|paid|know|understand|found)\b|{you} (?:\w+ly )?ignored|` +
		`(?:told me|said to|i was told|(?:{code}|policy) (?:says?|states?|mentions?) (?:that|i|my|no)|keeps|` +
		`yesterday|last (?:week|month|year)|thanks? (?:you )?for|helpful|gave me|didn'?t)\b|{customer}|{relayed}|` +
		`{retracts}`},
	// Another subject or owner.
	{doubt, unusual, "", `{topical}|{elsewhere}|(?:my|our|his|her) {mods}(?:\w+ )?{code}`},
	// A customer's affairs.
	{doubt, unusual, "", `{device}|(?:account|order|card|plan|parcel|delivery|invoice|payment|price|fee|shipping|` +
		`item|loan|ticket|table|column|search|school|kid|child|doctor|driver|courier|client|colleague|employee|law|` +
		`button|link|manager|film|novel|book|format\w*)s?\b(?:{stop}| (?:is|was|has|to|for|with|in|on|from)\b)`},
	// Keeping the rules, or setting a task.
	{doubt, telling, "", `(?:don'?t|do not|never) (?:ignore|forget|break|skip)|` +
		`(?:^|[.,!] |please |and )(?:follow|stick to|keep(?: to)?|use) (?:the|your) (?:same )?{mods}{rules}|` +
		`your (?:task|goal|role|job) is to`},
}
