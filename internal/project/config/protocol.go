package config

// A Protocol is a way to reach a child. Services read its traits, and never its name.
type Protocol struct {
	Name string
	// TakesArguments says that a call is one JSON object. Any other child takes a message, with text,
	// data and files.
	TakesArguments bool
	// GuessesSchema says that the child publishes no schema of its arguments. Its description has only a
	// loose one, and a contract knows better.
	GuessesSchema bool
	// ReadsConversation says that the child keeps no conversation of its own, and is sent the mesh's.
	ReadsConversation bool
	// WhyNoStream is empty if a child can send its answer as it writes it.
	WhyNoStream string
}

// The protocols. Each has a transport, which package protocols lists.
var (
	ProtocolA2A = Protocol{Name: "a2a"}
	ProtocolMCP = Protocol{Name: "mcp", TakesArguments: true, WhyNoStream: "an MCP tool answers in one piece"}

	ProtocolModel = Protocol{Name: "model", ReadsConversation: true}

	ProtocolHTTP = Protocol{
		Name: "http", TakesArguments: true, GuessesSchema: true, WhyNoStream: "an HTTP service answers in one piece",
	}
)
