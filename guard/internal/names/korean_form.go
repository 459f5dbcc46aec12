package names

import (
	"strings"
	"unicode/utf8"
)

// Family names, by how much more often they start a name than another word.
const (
	plainFamilies    = "김박최윤권곽홍황엄류송"
	frequentFamilies = "이정강조장임한오서신안전고문양손배백허유남심노하성차우구민진나채천변염맹탁"
	rareFamilies     = "주지원방공현함여추도소석선설마길연위표명기반라왕금옥육인제모국어은편용예경봉사부가복태목형피두감음빈동온호범좌팽승간계림단견당상시리"
	doubleFamilies   = "남궁 황보 제갈 선우 독고 사공 서문 동방"
)

// The syllables of given names: the usual ones in each place, and the others that occur.
const (
	usualFirst  = "경광규근다도동명미민병보상서석선성세소수숙순승시아연영예옥용우원유윤은인재정종주준지진찬창채철춘태하해혁현형혜호효희"
	usualSecond = "겸곤국길련렬령례록경규균근나란람린림미민범빈서석선섭성솔수숙순슬승식아애연열엽영옥용우욱웅원윤율은일재정주준진찬철태택필혁헌현형혜호환훈희"
	otherSounds = "가갑강건걸결겸곤관교구국권금기길남노늘단달담대덕돈두득라래랑려련렬령례로록롬룡루률름리만말모목무문바배백별복본봄봉부분비사산삼새샘설솜송술신실심안" +
		"겨꽃낙레루웨락랄랍름맹묵배별병빛삭솔쌍엄엘염욱융음응잔직찬척첨총출쾌택팔필함항혼휴흔양언여오온완운월을의이익임자장전점제조중천청초충치칠탁평표풍학한행향협홍화황회후휘흠흥"
	// verbEndings end a verb or its stem more often than a name.
	verbEndings = "하해한나서지시도은고요세인이기다니면자"
	// wordEndings make a longer word of a noun, or are its particle.
	wordEndings = "은이가도만의로을나서자실원용형성비지인일한하해기중장관구금문부사상식제전주화회후동역점학"
)

var (
	plainSet, frequentSet, rareSet = setOf(plainFamilies), setOf(frequentFamilies), setOf(rareFamilies)

	usualSets = []*syllableSet{setOf(usualFirst), setOf(usualSecond)}
	soundSet  = setOf(usualFirst + usualSecond + otherSounds)
	// singleSet has the given names of one syllable.
	singleSet = setOf(usualSecond + "별봄산")
)

// A syllableSet is quicker to ask than a string, and is asked several times for each word.
type syllableSet ['힣' - '가' + 1]bool

func setOf(syllables string) *syllableSet {
	set := new(syllableSet)
	for _, r := range syllables {
		set[r-'가'] = true
	}
	return set
}

// has reports whether s is one syllable, and in the set.
func (set *syllableSet) has(s string) bool {
	r, width := utf8.DecodeRuneInString(s)
	return width == len(s) && isHangul(r) && set[r-'가']
}

// koreanForm returns the points of a whole name or a given name for its syllables.
func koreanForm(name string) int {
	if is(name, common) && !is(name, given) || len(name) == 3*syllable && rank.matches(name[syllable:]) {
		return never
	}
	if len(name) == 2*syllable {
		return shortForm(name)
	}
	if strings.HasSuffix(name, "구") && is(name[:len(name)-syllable], district) {
		return never
	}
	if strings.Contains(doubleFamilies, name[:2*syllable]) {
		if len(name) == 3*syllable {
			return max(strong, wholeForm(name))
		}
		return good + givenPoints(name[2*syllable:])
	}
	if len(name) == 3*syllable {
		return wholeForm(name)
	}
	// A given name of three syllables, or both parents' family names.
	if familyPoints(name[:syllable]) >= fair && !is(name[:2*syllable], common) && is(name[2*syllable:], given) {
		return fair
	}
	return never
}

// wholeForm is for three syllables, which nearly all Korean names have.
func wholeForm(name string) int {
	points, own := familyPoints(name[:syllable]), name[syllable:]
	if points == never {
		return never
	}
	points += givenPoints(own)
	last := name[2*syllable:]
	switch noun := is(name[:2*syllable], common); {
	case is(own, given):
		if is(own, common) && (noun || points <= threshold) || noun && strings.Contains(wordEndings, last) {
			points -= slight
		}
	case noun && strings.Contains(wordEndings, last):
		points -= good
	case last == "이" && shortForm(name[:2*syllable]) == strong:
		points -= fair // 하준이 is 하준
	case last == "하" || last == "세":
		points -= fair
	case noun || is(own, common) || strings.Contains(verbEndings, last):
		points -= slight
	case !strings.Contains(wordEndings, last):
		points += slight // nothing in it points to another word
	}
	return points
}

// shortForm is for a given name alone, or a family name and one syllable.
func shortForm(name string) int {
	switch own := givenPoints(name); {
	case is(name, common):
		return slight
	case own == strong:
		return strong
	case familyPoints(name[:syllable]) == good && singleSet.has(name[syllable:]):
		return strong
	case own == good:
		return slight
	case familyPoints(name[:syllable]) > 0 && singleSet.has(name[syllable:]):
		return familyPoints(name[:syllable]) - slight
	case familyPoints(name[:syllable]) == good && soundSet.has(name[syllable:]):
		return slight
	case own == fair:
		return 0
	}
	return never
}

func familyPoints(s string) int {
	switch {
	case plainSet.has(s):
		return good
	case frequentSet.has(s):
		return fair
	case rareSet.has(s):
		return slight
	}
	return never
}

// givenPoints scores two syllables as a given name.
func givenPoints(name string) int {
	if is(name, given) {
		return strong
	}
	points := slight
	for i, usual := range usualSets {
		switch s := name[i*syllable:][:syllable]; {
		case usual.has(s):
			points++
		case !soundSet.has(s):
			points -= good
		}
	}
	return points
}
