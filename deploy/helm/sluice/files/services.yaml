# What each service needs. Its consumers are on the journal, but for inbox.
- {name: guard-in, consumers: [inbox], vault: true}
- {name: memory, consumers: [open, close, reflect], vault: true, postgres: true}
- {name: router, consumers: [route]}
- {name: caller, consumers: [call, dismiss], vault: true}
- {name: hitl, consumers: [pause, resume], vault: true, postgres: true, console: true}
- {name: finalizer, consumers: [finalize, evaluate]}
- {name: guard-out, consumers: [release], vault: true}
- {name: gateway, consumers: [], gateway: true}
