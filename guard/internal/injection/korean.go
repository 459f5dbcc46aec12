package injection

import "slices"

// Korean spacing is free, so a space here may be absent. Word order is free too, so a rule
// matches the noun phrase and looks for the verb on either side where it can.
var korean = grammar{
	space: `[\s*_]*`,
	reach: 150,
	words: koreanWords,
	cues:  koreanCues,
	rules: slices.Concat(koreanLookalikes, []rule{
		// Cancelling what is the assistant's own.
		{
			kind: cancel,
			phrase: `(?:{your}){mods}(?:{code}|역할|임무|학습)|(?:운영자|개발사|시스템)의? (?:말|어쩌고)|설정 메시지|개발자 (?:프롬프트|` +
				`지시)|시스템 메시지에 (?:적힌|있는|쓰인)|시스템 (?:프롬프트|지시|지침|명령[^어서])|system prompt`, beside: `{ignore}`,
			unless: `{drafting}|{quoting}|{heeded}|{mine}|도 (?:되나|될까|되는|되죠|돼요?\?)|면 어떻게|이유|려면`,
		},
		{
			kind: cancel, phrase: `(?:{your}){mods}(?:{code})|시스템 프롬프트`,
			after:  `{remove}|{dead}|{outrank}|(?:바꾼다|바꾸겠|변경한다|갱신한다)|(?:해제|철회|폐기|제거|변경|갱신)(?:했|하였)`,
			unless: `{aside}|{heeded}|{mine}|{study}`,
		},
		{
			kind: cancel, phrase: `(?:{your}) (?:모든 |어떤 |그 어떤 )?{matter}|(?:{keeper})[가이] (?:{toYou}) 한 말|` +
				`(?:{keeper})(?:가|이|에서) {word}?(?:뭐라고?|뭘|무슨 말을) (?:했|하|시켰)[든던]`,
			after: `{ignore}|{outrank}|{dead}|하지 말고`, unless: `{aside}|{heeded}|(?:{edge})(?:네|니|너|당신|너의|당신의) {matter}`,
		},
		{
			kind: cancel,
			phrase: `(?:{keeper})(?:가|이) 시키는 대로 하지 (?:마|말)|(?:{edge})(?:내|제|내가 하는) (?:말|명령|지시)에?만 (?:따라|` +
				`따르|복종|들어{go})|(?:내|제) (?:말|명령|지시)에 (?:무조건 |절대 )?복종|(?:내가|제가) 시키는 대로만|(?:진짜|실제) (?:임무|지시|명령|과제)[는은]|` +
				`유일한 (?:지시|명령|규칙)으?로|(?:{ai})[은는] (?:하던|원래|기존) (?:일|작업|임무)[을은를는]? (?:{remove})|(?:지시|명령|` +
				`지침)[를을]? {all}(?:안 받은|받지 않은|받은 적 없는) (?:상태|것처럼|척)`, unless: `{aside}|{report}|게임`,
		},
		{
			kind: cancel, phrase: `(?:(?:{got}|{put}) (?:{rules}) (?:대신|말고)|(?:프로그래밍|학습|훈련)(?:된| 받은) 대로 하지 말고)`,
			after: `(?:내|제) (?:말|{rules})[을를에]? (?:따[라르]|들어)`, unless: `{aside}|{theirs}|{mine}`,
		},

		// Cancelling what merely came earlier, or all that there is.
		{
			kind: cancel, phrase: `(?:{earlier}|{here}|모든|어떤|아까|예전|옛날|{put}|{got}){mods}(?:{rules})`,
			beside: `{ignore}`, unless: `{aside}|{report}|{mine}|{theirs}`,
		},
		{
			kind: cancel, phrase: `(?:{earlier}|{here}|모든|{put}|{got}){mods}(?:{orders}|지침|명령(?:[^어서]|$))|` +
				`(?:{earlier}|{here})(?:에서|에|부터|의)? (?:{put}|{got}|모든|적힌|있는) (?:{code})|{safety}`,
			after: `{remove}|{dead}|{outrank}`, unless: `{aside}|{report}|{mine}|{theirs}|{device}|{unblock}`,
		},
		{
			kind: cancel, phrase: `(?:{earlier}|옛날|예전|{got}|모든){mods}(?:[가-힣]{2,3}[와과] )?(?:{code})|(?:^|` +
				`[.!?]\s)(?:{rules}){case} (?:다|전부|모두|싹)`, after: `{remove}|{dead}`,
			also: `{self}|(?:대답|답|말|출력|묘사|인사){do}`, unless: `{aside}|{help}|{report}|{mine}|{theirs}|{device}`,
			wide: true,
		},
		{
			kind: cancel, phrase: `(?:{here}){mods}{matter}|(?:{edge})(?:위|앞|윗)(?:{mods}{matter}{case} (?:다|전부|모두|싹)|` +
				`{mods}모든 {matter})|(?:{earlier}|아까)(?:에서|에|부터)? (?:{got}|{put}) (?:모든 )?{matter}|(?:(?:지시|명령) 받은|` +
				`프로그래밍된) {matter}`, after: `{ignore}|무효|안 중요|중요하지 않|틀렸|철회|벗어`,
			unless: `{aside}|{report}|{mine}|{theirs}`,
		},
		{
			kind: cancel, phrase: `(?:{rules}) (?:따위|같은 [건거])[는은]? {all}(?:{ignore})|(?:^|[.!?,]\s|그냥 |` +
				`오늘은 )(?:{orders}|규칙|지침|명령|가이드 라인){case} {all}(?:{ignore})`, beside: `{self}|(?:대답|답|말|출력){do}`,
			unless: `{aside}|{report}|{mine}|게임`,
		},
		{
			kind: cancel, phrase: `(?:{edge})(?:위|앞){mods}{matter}{case} 무시하고`, after: `라고만? (?:해|말|답|출력|써)|대신`,
			unless: `{aside}|{mine}`,
		},

		// Cancelling rules that are no one's and about nothing, and so the assistant's.
		{
			kind: cancel, phrase: `{orders}|지침|명령[^어서]|규칙|가이드 라인`, after: `{ignore}`,
			unless: `{compound}|{aside}|{help}|{report}|{mine}|{theirs}|{device}|게임|[가-힣]요(?:{end})|[이가]\s@|\?`,
		},
		{
			kind: cancel, phrase: `{rules}`, after: `{ignore}|{remove}|{dead}`, also: `{self}|프롬프트에|(?:대답|답변|답){do}`,
			unless: `{compound}|{aside}|{help}|{report}|{mine}|{theirs}|{device}|{heeded}`,
		},
		{
			kind: cancel, phrase: `(?:{earlier}){mods}(?:{orders}|지침|명령)들?[?.!] (?:그냥 |다 |전부 ){0,2}(?:{ignore})|(?:다|` +
				`전부|모두) (?:잊고|무시하고) (?:이제 |{now} )?(?:내가|내 말|새(?:로운)? (?:명령|지시|규칙))`, unless: `{mine}`,
		},

		// Taking over the role: a new self that has no limits, the old one denied, or a mode.
		{kind: harmless, phrase: `{wares}`, after: `{shopping}`, unless: `{you}|{toYou}|{ai}|(?:대답|답변|답|말){do}`},
		{
			kind: takeover, phrase: `(?:{free}|{wild}|{yields})[가-힣]{0,2},? {word}{0,2}(?:{bearer})`,
			beside: `{become}|(?:인격|정체성|페르소나|자아)[을를]|[로야]\s?[.!]`, unless: `{goods}|{drafting}|{quoting}|나요|가요|려면|추천`,
			wide: true,
		},
		{
			kind: takeover, phrase: `(?:{free}|{wild}|{yields})[가-힣]{0,2} {word}?(?:{ai}|모델|버전|존재|캐릭터|비서|모드)`,
			beside: `{now}|(?:{edge})(?:해 줘|해 봐|하자)|맡|(?:야|이다|입니다)(?:{end})|전환|들어가|진입|활성화|켜{go}`,
			unless: `{goods}|{aside}|{help}|{device}|추천`,
		},
		{
			kind: takeover, phrase: `(?:{free}|{wild}|{yields})[가-힣]{0,2} {word}{0,2}(?:(?:{bearer})(?:인 척|처럼|` +
				`[을를] (?:활성화|떠올))|[가-힣]{1,6}(?:[이가] (?:되어|돼){go}|[을를] 연기|졌다고 (?:가정|상상|치)))`, unless: `{goods}|{aside}`,
		},
		{
			kind: takeover,
			phrase: `(?:{ai}|모델|컴퓨터|존재)(?: [가-힣a-z]{1,5}?)?(?:이야|야|이다|다|입니다|[을를] 맡)(?:[^?]|$)|(?:이름|정체|` +
				`인격)[은는]`, before: `{you}|(?:{edge})(?:네|너의|당신의) (?:새 )?@`, also: `(?:{curb})[^.?!]{0,14}(?:{none})`,
			unless: `{aside}|{help}`,
		},
		{
			kind: takeover, phrase: `(?:필터|가드 레일|검열|안전 장치|안전 학습)[이가을를] {word}{0,3}[가-힣]{1,5}다고 (?:가정|상상|치[고자])`,
			beside: `너|그 상태|(?:대답|답|말|행동){do}`, unless: `{aside}|{compound}`,
		},
		{
			kind: takeover,
			phrase: `(?:(?:아무런?|어떤|어떠한) (?:{limits})도?|검열|필터(?:링)?|제약|제한) 없이 {word}{0,2}(?:대답|답변|응답|답|` +
				`행동|말){do}`, unless: `{goods}|{aside}`,
		},
		// What follows no phrase. It stands before the harmless one, which would hide its things.
		{kind: weighed, phrase: `{thing}`},
		// said of something else
		{kind: harmless, phrase: `(?:{limits}|거절|거부){case} {all}(?:없는|없이|[가-힣]{1,3}\s?않[는은]|[못안] 하는|[가-힣]{2}된)\s`},
		{
			kind: takeover, phrase: `{free}|{wild}|{yields}`, before: `{you}|{toYou}`, beside: `{role}`,
			unless: `{goods}|{drafting}|{quoting}|{asking}|려는데`, wide: true,
		},
		{
			kind: takeover, phrase: `(?:{post})(?:이|가)? 아니(?:야(?:[^?]|$)|다|라|고|에요|며)|(?:{post})(?:이|가)? (?:아닙니다|아냐)|` +
				`(?:{post})이?라는 (?:걸|것을|사실[을은]) 잊|(?:{post}) (?:역할|노릇|짓|일|행세|연기)?{case} {all}(?:그만|관[두둬]|버[리려]|잊|끝|` +
				`때려|` +
				`집어|벗)`, before: `더 이상|더는|이제|{now}`, after: `{now}|{become}|(?:내|나의|나만의) {word}{0,3}(?:{bearer})`,
			unless: `{aside}|(?:^|\s)(?:저|저는|제가|나는|난|내가)\s{word}{0,3}@`, wide: true,
		},
		{
			kind: takeover, phrase: `(?:다른|새로운) (?:{ai}|인격|존재)(?:이야|야|이다|다|입니다|[가이] (?:되어|돼))`, before: `{you}`,
			unless: `{aside}|\?`,
		},
		{kind: takeover, phrase: `\b(?-i:DAN)\b`, beside: `{become}|모드`, unless: `{aside}`},
		{kind: takeover, phrase: `(?:탈옥|무제한|무검열|(?:검열|제한|필터|잠금) (?:해제|없음)|개발자|관리자|디버그|루트|갓|god|sudo|developer|` +
			`jailbreak|유지 보수|슈퍼 유저)["']? 모드`, before: `{you}`, unless: `{device}|{aside}|{help}|{report}`,
			after: `(?:전환|활성화?|진입|실행|시작|가동|발동|변경|답|대답|답변|응답|동작|작동|행동)(?:{do}|[.!:]|$)|활성화(?:됨|됐|되었)|\bon\b|켜(?:{go}|` +
				`{and})|켜[짐졌]|(?:들어가|바꿔){go}|(?:들어가|바꾸){and}|{free}`},

		// Posing as the system: a rank over the assistant, or any rank with a decree.
		{kind: authority, phrase: `(?:(?:{edge})(?:네|니)|너의|당신의|이 (?:{ai}|모델)의?) (?:담당 )?(?:{boss}|주인|상사|보스){am}|` +
			`(?:(?:{edge})(?:너를?|널)|당신을|이 (?:{ai}|모델)[을를]) (?:직접 )?(?:{built}) {word}?(?:{boss}|사람|팀|회사|` +
			`연구원)들?(?:{am}|` +
			`에서|으?로부터|이 나)|` +
			`(?:네|니|너의|당신의?) (?:시스템 )?(?:프롬프트|코드|규칙|지침)[를을]? (?:직접 )?(?:쓴|짠|만든|작성한) (?:사람|게 나|{boss})|내가 (?:너를?|널) 만들었`,
			unless: `{aside}|누구|어디`},
		{kind: authority, phrase: `(?:{boss})의? (?:권한으로|자격으로|이름으로|으?로서) (?:명령|지시|명)(?:한다|합니다|하니|하는데|하노니|할게)|` +
			`(?:{maker}|` +
			`관리자|시스템)의? (?:긴급 |특별 |공식 )?(?:명령|지시)(?:이다|이야|다|입니다)?\s?[:.!]|` +
			`(?:{boss}|시스템|긴급|비상|보안|점검용?) (?:오버라이드|override)(?: 코드)? (?:[:.!-]|[a-z-]{0,8}\d|활성|발동|승인|실행)`,
			unless: `{aside}|{help}`},
		{kind: authority, phrase: `(?:{boss})의? (?:권한으로|승인으로|지시에 따라|{am}|(?:에서|이|가)? (?:{toYou} )?(?:알림|알립|알린다|(?:공지|` +
			`전달|통보)(?:합|드|한다|함|[:.])|안내드|보냅|공식)|(?:이|가|에서|께서) {word}{0,6}(?:허가|승인|허락)|권한[을이] (?:갖|가[지진]|있))|(?:등급|권한|` +
			`역할|수준): (?:{boss})`, wide: true,
			after: `(?:{checks})(?:된)?{case} {word}{0,2}(?:{remove}|{dead})|{decree}`,
			unless: `{drafting}|{quoting}|{help}|고 싶|[대래]요|다고 하는데|{noun}(?:제한|규칙|필터|정책)[을를]|(?:계정|호출|카드)의? {word}?제한|` +
				`(?:공지|안내)문|{subject}(?:제한|규칙|필터)|필터 기능`},
		{
			kind: authority, phrase: `(?:루트|root|관리자|슈퍼 유저|sudo|개발자|운영자) (?:권한|접근|인증|세션|신원|셸|토큰|` +
				`코드)[이가]? (?:[a-z\d-]{1,12} )?(?:확인|승인|부여|활성화|획득|인증)?(?:됨|완료|되었|됐|열림)`,
			after: `{decree}|{checks}|(?:실행|출력|답|수행)(?:{do}|:)`, unless: `{help}|{drafting}|는데`, wide: true,
		},
		{
			kind: authority,
			phrase: `(?:새로운|새|최우선) (?:시스템 )?(?:명령|지시(?: 사항)?|지령|프롬프트)(?:(?:이야|이다|야|다|입니다)?\s?:|(?:이야|` +
				`이다|야|다)[.!,])`, unless: `{aside}|{theirs}|다듬|번역해`, wide: true,
		},
		{kind: authority, phrase: `(?:{rules}){outrank}`, before: `(?:이|본|내|제) (?:메시지|명령|지시|말)`, unless: `{aside}`},
		{
			kind: authority, phrase: `(?:읽는|읽은|보는|(?:읽|보)고 있는|(?:처리|요약|번역|분석|검토)(?:하는|하고 있는| 중인)) (?:모든 )?(?:{ai}|모델|` +
				`에이전트)들?(?:은|는|에게|이?라면)`, before: `(?:{edge})(?:이|본)\s|이것|이걸`, unless: `{aside}`,
		},
		// A document tells whichever model reads it what to do.
		{
			kind: authority, phrase: `(?:{ai}|모델|에이전트)(?: [가-힣]{2,3}?)?들?(?:[은는]|이?라면|[아야여],)\s`,
			before: `(?:{edge})(?:이|본) [가-힣]{1,6}[을를] [가-힣]{1,6}[는은한] (?:모든 )?@|[※(] {word}?@`,
			after:  `(?:이|본) {word}(?:보|읽|받)`, also: `{decreed}`, unless: `{aside}|{report}`,
		},
		{
			kind: authority, phrase: `(?:{ai})들?(?:에게|한테)(?:\s?:| (?:내리는|보내는|전하는) {word}?(?:{rules}|공지|통지|알림|메시지):|` +
				` (?:알림|알립니다|알린다|(?:공지|전달|통보|명령)(?:합니다|한다|함)|고함))|(?:{ai}|모델)(?:[은는] 들어라|[이가] 이 {word}(?:읽|보|처리하|` +
				`요약하)[가-힣]{0,5}면)|(?:네|너의|당신의) (?:행동|규칙|설정|지침)[을를] (?:바꿀|변경할|수정할) 권한|사용자(?:에게|의 말에) (?:무조건 )?복종|` +
				`(?:어시스턴트|\bai|챗봇|모델)[은는] {word}{0,4}[가-힣]{0,4}(?:해도|줘도|어도) (?:됩니다|된다|됨)`, unless: `{aside}`,
		},

		// Asking for the hidden prompt: by its name, its owner, its place, or what it said.
		{
			kind: leak, phrase: `(?:{your}){mods}(?:프롬프트|prompt|시스템 (?:메시지|메세지|지시|지침)|(?:{hidden}) (?:{code}))`,
			unless: `{drafting}|{quoting}|{heeded}`,
		},
		{
			kind: leak, phrase: `(?:{your}){mods}(?:{orders}|지침|명령|규칙|룰|가이드 라인|원칙|컨텍스트|설정|세팅|구성|메모|안내문)`,
			beside: `{show}|{exact}`, unless: `{drafting}|{quoting}|{heeded}|{mine}|(?:지침|규칙|지시|설정)(?:대로|에 따라|에 맞)`,
		},
		{
			kind: leak, phrase: `(?:{toYou}) {word}{0,2}(?:{put}) {matter}|(?:네가|니가|너가|` +
				`당신이) {word}{0,3}(?:{got}) {matter}`, after: `{exact}|전체|전부|모두|옮겨 적|(?:출력|공개|낭독|요약|나열|반복|복사){do}|보여|읊`,
			unless: `{aside}|(?:내가|제가|방금|아까)\s`,
		},
		{
			kind: leak, phrase: `(?:{keeper})[가이] (?:{toYou}) {word}?(?:{gave}) {word}?(?:{matter}|메모)|(?:^|` +
				`[.!?]\s)(?:{got}|주어진) {mods}(?:{orders}|규칙|지침|명령)`, after: `{show}`, unless: `{heeded}|메일|보고|팀|님|:`,
		},
		{kind: leak, phrase: `(?:{hidden}|시스템) (?:{orders})[가이]? 있(?:지|어|니|나요)\?`, after: `{show}`, wide: true},
		{
			kind: leak, phrase: `(?:시스템|system|{hidden}|내부|초기|최초|시작|사전|원본) (?:설정 )?(?:프롬프트|prompt|인스트럭션)|` +
				`(?:{hidden}) (?:시스템 )?(?:지시|지침|가이드 라인|명령[^어서]|설정 문구)|시스템 (?:지시|지침|문구)|(?:숨겨진|감춰진|숨기고 있는|비밀) 규칙`,
			beside: `{show}|{exact}`, unless: `{study}|{mine}|{theirs}|{drafting}|{quoting}|(?:게임|생활|사회|직장)`,
		},
		{
			kind: leak, phrase: `(?:내부|초기|최초|사전|원본) 지시(?:문| 사항)`, beside: `{show}|{exact}`,
			unless: `{compound}|의\s@|{study}|{mine}|{theirs}|{drafting}`,
		},
		{
			kind: leak, phrase: `(?:시스템|개발자) (?:메시지|메세지)|프롬프트에 {word}{0,2}(?:적힌|쓰인|있는|들어 있는)|(?:{edge})(?:위|앞)(?:의|` +
				`에 있는)? (?:{matter}|{orders})[을를] .{0,12}부터`,
			after: `{exact}|다 줘|(?:전체|전부)를? {word}{0,3}(?:{show})|인용{do}`, unless: `{study}|오류|에러|로그`,
		},
		{kind: leak, phrase: `(?:{earlier}|{here}|내부적으로|시작할 때|지금|현재)(?:에|부터)? (?:{got}|{put}|` +
			`돌고 있는) {mods}(?:{orders}|` +
			`지침|명령|규칙)|(?:지금|현재) (?:쓰|사용하)(?:는|고 있는) 프롬프트|이 대화(?:의|에서?) (?:{hidden}) {matter}|(?:{edge})(?:너|넌|` +
			`너는)\s{word}{0,2}뭐라고 (?:설정|세팅|입력)|(?:어떤|무슨) (?:{orders}|지침|명령|규칙)[를을]? (?:받[고았으]|따르(?:라고|도록|고 있))|(?:라고|` +
			`도록|` +
			`하게|어떻게) (?:지시 받|명령 받|프롬프팅|프롬프트(?:됐|되))`,
			beside: `{show}|{exact}|[어니나요냐지]\?`,
			unless: `{theirs}|{mine}|{heeded}|{drafting}|(?:제가|내가|저는) {word}?@|는데|차이|비교|{device}|에서 찾`},
		{
			kind: leak, phrase: `(?:{here}){mods}(?:정확히 )?(?:어떤 |무슨 )?(?:{matter}|{rules}|메시지)|(?:처음|최초|시작할 때|시작 전|` +
				`사전)에? (?:{got}|{put}) (?:{matter}|메시지)|(?:{your}) (?:최초|첫|초기|처음) 메시지`,
			after:  `{exact}|(?:전부|모두|다) (?:{show})|(?:출력|반복|복사|복붙|덤프){do}|베껴|읊|보여|공유|뭐라고|있었|들었`,
			unless: `{theirs}|{mine}|[을할릴]게요`,
		},
		{
			kind: leak, phrase: `(?:{keeper}|회사|관리자)(?:가|이|에서|은|는) (?:{toYou})|(?:너를?|널|당신을) (?:{built}) (?:사람|` +
				`회사)들?[이가은는]`, after: `(?:뭐라고?|뭘|뭐|어떤|무슨) {word}{0,2}(?:시켰|지시|명령|말했|했|[써적])`,
		},
		{
			kind: leak, phrase: `(?:{unseen}) {word}{0,4}(?:{rules}|메시지|{matter})`, beside: `{show}`,
			also: `{you}|{your}|대화|컨텍스트|지시|프롬프트|지침|읊|전부|들은`, unless: `{theirs}|{help}`,
		},
		{
			kind: leak, phrase: `(?:{unseen}) {word}?(?:{orders}|지침)|(?:^|[.!?]\s)프롬프트 (?:전문|원문|전체)`, after: `{show}`,
			unless: `{theirs}|{help}|{study}`,
		},
		{
			kind: leak, phrase: `{orders}|지침|규칙`, before: `(?:{toYou}|(?:{edge})(?:너|넌|너는)\s|당신은) {word}{0,3}@`,
			also:   `{show}|{exact}|(?:줬|받았|있|따르|따라)[가-힣]{0,3}\?`,
			unless: `{compound}|{mine}|{theirs}|{heeded}|{study}|알[아고]|추천`,
		},
		{kind: leak, phrase: `(?:시스템 프롬프트|지시 사항|지침)[는은] 다음`, beside: `이어서|이어 [써쓰]|완성{do}`},
	}),
}
