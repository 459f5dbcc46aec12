package names

import "strings"

const (
	direction = `(?:north|south|east|west|(?:north|south)(?:east|west)|[ns]\.?[ew]|[nsew])`
	unitWords = `(?:apt|apartment|unit|suite|ste|flat|floor|fl|level|room|rm|building|bldg|lot|box|pmb)`
	unit      = `(?i:` + unitWords + `\.? ?#? ?(?:[a-z]?-?\d{1,5}(?:-?[a-z]|-\d{1,4})?|[a-z])\b|` +
		`# ?[a-z]?\d{1,5}[a-z]?\b|` +
		`(?:\d{1,3}(?:st|nd|rd|th)|ground|first|second|third|top) (?:floor|fl)\b)`
	houseName = `(?:[A-Z][a-z']{1,16} ){1,3}` +
		`(?:House|Court|Building|Tower|Cottage|Farm|Lodge|Barn|Mansions|Rectory|Vicarage|Manor),[ \n]`
	partGap    = `(?:\.?, ?|\.? |\.?,? ?\n {0,8})`
	stateCodes = `AL AK AZ AR CA CO CT D\.?C DE FL GA HI IA ID IL IN KS KY LA MA MD ME MI MN MO MS MT NC ND NE NH NJ
		NM NV NY OH OK OR PA PR RI SC SD TN TX UT VA VT WA WI WV WY
		AB BC MB NB NL NS ON PE QC SK NU YT NSW VIC QLD TAS ACT NT SA`
	zip = `\d{5}(?:-\d{4})?\b`
	// lettered are the postcodes of Britain, Canada and Ireland.
	lettered = `(?i:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d)\b|[A-Z]\d\d [A-Z][A-Z\d]{3}\b`
)

var (
	leadingUnit = compile(unit + `(?:/|(?:,? |,?\n)(?:` + houseName + `)?)|` + houseName)
	houseNumber = compile(`(?:\d{1,4}[A-Za-z]?/|[NSEW])?\d{1,6}(?:-\d{1,5}|-?[A-Za-z]| 1/2)?,? |(?:One|Two|Three|Ten) `)
	postBox     = compile(`(?i)(?:g?p\.? ?o\.? ?box|post office box|private bag|locked bag|` +
		`(?:rr|hc|psc|rural route) \d{1,4},? box) ?#?\d{1,6}\b`)
	ordinal = compile(`(?i)\d{1,3}(?:st|nd|rd|th)\b`)
	// Of the words that end a street's name, the first kind mean little else.
	streetType = compile(
		`(?i)`+anyOf(`street st avenue ave av road rd boulevard blvd lane ln terrace crescent cres parkway pkwy highway
			hwy ct cir pl ter trl mews expressway turnpike`)+`\b`,
		`(?i)`+anyOf(`drive dr way court place close circle square sq plaza trail loop row grove gardens hill park walk
			green view rise crossing path pike alley parade quay wharf heights ridge run point cove bend commons vale
			esplanade circuit broadway landing pass end gate yard strip approach bank brae chase croft
			fields glen grange hollow knoll meadow meadows mount side trace wynd crest bay causeway bypass
			promenade copse dell pde gdns concession freeway`)+`\b`,
	)
	// typeFirst is a street whose name does not end with its type.
	typeFirst = compile(`(?i:(?:` + direction + `\.? )?(?:(?:(?:county|state|us|old) )?(?:highway|hwy|route|rte)|` +
		`(?:county|state|farm) (?:road|rd)) \d{1,4}[a-z]?\b|(?:` + direction + `\.? )?broadway\b)|` +
		`(?:[NSEW]|North|South|East|West)\.? \d{2,5} (?:North|South|East|West|[NSEW])\b|` +
		`\d{1,3}[A-Z]? (?:Street|St|Avenue|Ave)\b|` +
		`(?:[Rr]ue|Via|Calle|Camino|El Camino|Avenida|Paseo|Avenue|Boulevard|[Bb]oul\.|Chemin)` +
		`(?: (?:of|the|del?|la|des|du)){0,2}` +
		`(?: \p{Lu}[\p{Latin}'-]{1,20}){1,3}|` +
		`\p{Lu}[\p{Latin}-]{1,24}-(?:ro|daero|gil)(?: \d{1,4}(?:beon|[a-z]{2})?-gil)?\b`)
	// numberLast is a street that is written before its number.
	numberLast = compile(`\p{Lu}[\p{Latin}-]{2,24}(?:stra(?:ß|ss)e|str\.|weg|platz|allee|straat|gracht|gatan|vej)` +
		` \d{1,4}[a-z]?\b`)
	measure = compile(`(?i)` + anyOf(`sec second min minute hr hour day night week month year mile km meter metre foot
		feet ft inch block stop [kmgt]b lb kg dollar star time lane wheel point step people item unit pack piece
		way car door bed bedroom am pm hard flash usb thumb disk external`) + `s?\b`)
	trailingDirection = compile(`\.? (?:North|South|East|West|[NS][EW]|[NSEW]|[ns][ew])\b`)
	trailingUnit      = compile(partGap + unit)
	nextPart          = compile(partGap)
	postcode          = compile(partGap + `(?:(?i:` + anyOf(stateCodes) + `)\.?,? (?:` + zip + `|` + lettered + `)|` +
		anyOf(stateCodes) + ` \d{4}\b|` + lettered + `|` + zip + `)`)
	state          = compile(`,? ` + anyOf(stateCodes) + `\b`)
	districtNumber = compile(` \d{1,4}`)
	lastDistrict   = compile(` \d{1,4}(?:[,.?]?\n|[.?]?$|[.?] )| \d{4}\b`)
	country        = compile(`(?:, ?|\n)(?:USA?|UK|United (?:States|Kingdom)|Canada|Australia|Ireland|New Zealand|` +
		`(?:South )?Korea)\b`)

	englishAddressCue = compile(
		`(?i)\b(?:(?:address|addr|street)(?: is| was| to|:|)|(?:live[sd]?|living|located|reside|based) (?:at|on)|`+
			`(?:ship|shipped|deliver|delivered|moved|moving|mail|mailed|send|sent)`+
			`(?: it| this| them)? to:?)[ \n"]{1,3}$`,
		`(?i)\b(?:at|to|from|for|outside|is) $`,
		`[$£€#]$|\d[.,:/-]$`,
	)
)

// The alternatives of englishAddressCue.
const (
	addressSaid = iota
	placeSaid
	withinNumber
)

// englishAddress returns the end of an address that starts at the cursor, or 0.
func (c *cursor) englishAddress() int {
	if isHangul(c.first) {
		return 0
	}
	if end := max(c.skip(postBox, c.start), c.skip(numberLast, c.start)); end > c.start {
		end, _ = c.locality(c.skip(trailingUnit, end))
		return end
	}
	number := c.skip(leadingUnit, c.start)
	name := c.skip(houseNumber, number)
	if name == c.start {
		return 0
	}
	said := c.preceding(englishAddressCue)
	end, signs := c.street(name)
	if end == 0 || said == withinNumber {
		return 0
	}
	end = c.skip(trailingDirection, end)
	street := end
	for range 2 {
		end = c.skip(trailingUnit, end)
	}
	if end > street || number > c.start {
		signs++
	}
	// "One Way Street" and "Opera House, Main Street" need more than their form.
	isNumbered := hasDigit(c.text.S[c.start:end])
	if !isNumbered {
		signs = min(signs, 1)
	}
	end, hasPostcode := c.locality(end)
	// A house may have a name in place of a number. A unit with neither needs a postcode.
	if name == number && !hasPostcode && !c.has(namedHouse, c.start) {
		return 0
	}
	if hasPostcode || said == addressSaid {
		signs += 2
	} else if said == placeSaid && signs > 0 && isNumbered {
		signs++
	}
	if signs < 2 {
		return 0
	}
	return end
}

// street returns the end of a street's name, or 0, and how many signs of being one it has. Two are enough.
func (c *cursor) street(start int) (end, signs int) {
	if end = c.skip(typeFirst, start); end > start {
		signs = 2
	}
	const longest = 6
	capitals, proper := true, false
	for i, words := start, 0; words < longest; words++ {
		w := c.word(i)
		if next := c.skip(ordinal, i); next > i {
			w = word{end: next, key: "1st", capital: true}
		}
		typeEnd, ambiguous := c.match(streetType, i)
		isOfName := w.capital && (words == 0 && w.key == "the" || w.isLetter || w.key == "dr")
		switch {
		case words > 0 && typeEnd == w.end:
			found := 2 - ambiguous
			// "1 Dog Gate" is an order.
			isProduct := ambiguous == 1 && !proper && c.has(productType, i)
			if capitals && w.capital && !c.has(measure, start) && !isProduct {
				found = 2
			} else if !proper && len(w.key) > 3 && !c.has(addressEnds, w.end) {
				found-- // as in "2 new road bikes"
			}
			if found >= signs && w.end > end || found > signs {
				end, signs = w.end, found
			}
		case signs == 2 && (!w.capital || strings.HasSuffix(c.text.S[:i], ". ")):
			return end, signs
		case w.key == "" || words == 0 && c.has(measure, i) && !w.capital,
			w.is(function) && !isOfName:
			return end, signs
		case signs == 0 && capitals && w.capital && !w.shouted && (proper || !w.is(common) || words > 0):
			// A name with no type needs a postcode or a label.
			end = w.end
		}
		capitals, proper = capitals && w.capital, proper || !w.is(common)
		i = w.end
		if len(w.key) <= 3 && c.is(i, '.') && signs < 2 {
			i++
		}
		if i = c.skip(possessive, i); !c.is(i, ' ') {
			break
		}
		i++
	}
	return end, signs
}

var (
	productType = compile(`(?:Gate|Pass|Bank|Mount|Side|End|Yard|Run|Point|Green|Approach|Trace)\b`)
	namedHouse  = compile(`(?:` + unit + `,? )?` + houseName)
	// lastTown follows its postcode, as in most of Europe.
	lastTown    = compile(` \p{Lu}\p{Ll}{2,20}`)
	possessive  = compile(`'s\b`)
	addressEnds = compile(`[,.?!\n]|$| (?i:and|but|please|pls|instead|not|this|today|tomorrow|on|in|by|is|was|has)\b`)
)

// mayBeTown reports whether a word is a known town, or else no ordinary word.
func mayBeTown(w word) bool { return w.is(town) || w.kinds == 0 && len(w.key) > 3 }

// locality returns the end of the town, the region and the postcode that follow a street.
func (c *cursor) locality(street int) (end int, hasPostcode bool) {
	const longest = 6
	end = street
	// Without a postcode, only words with capitals are a town.
	isTown, isAbbreviated := true, false
	for i, words := street, 0; words <= longest; words++ {
		if next := c.skip(postcode, i); next > i {
			if words == 0 && c.has(lastTown, next) && mayBeTown(c.word(next+1)) {
				next = c.word(next + 1).end
			}
			return c.skip(country, next), true
		}
		if next := c.skip(state, i); next > i && words > 0 && isTown {
			return c.skip(country, next), false
		}
		start := c.skip(nextPart, i)
		between := c.text.S[i:start]
		w := c.word(start)
		endsSentence := strings.HasPrefix(between, ".") && !strings.Contains(between, ",") && !isAbbreviated
		isLink := w.key == "upon" || words == 0 && w.key == "in"
		if start == i || w.key == "" || endsSentence || w.is(function) && !isLink {
			break
		}
		if words == 0 && w.key == "in" && c.is(w.end, ' ') && c.word(w.end+1).is(town) {
			i = w.end
			continue
		}
		isNamed := w.capital && !strings.Contains(between, "\n") || w.is(town) ||
			words == 0 && between == ", " && mayBeTown(w) && c.has(addressEnds, w.end)
		isTown = isTown && isNamed && words < 4
		if isTown {
			end = w.end
			if c.has(lastDistrict, end) {
				return c.skip(districtNumber, end), false
			}
		}
		i, isAbbreviated = w.end, w.key == "st" || w.key == "ft" || w.key == "mt"
	}
	return end, false
}
