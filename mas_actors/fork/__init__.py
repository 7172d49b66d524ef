"""Forks: new runs that take from an ended run, their *source*, whatever they would only do again.

Making one:
    request      checks what the caller asks for, and `recovery` takes a fork up again
    origin       what a fork stores about its source
    relatives    which runs are tied together by forking
    reading      reads those runs from the store

What the source did:
    recording    its events, folded into one `Recorded` for each call, turn, wait and recall
    source       indexes over that

What has changed since:
    definitions  tools and agents
    steps        steps that were renamed or renumbered
    places       which item of which list a call is for
    batches      lists in the input

At work:
    fork         what the actors ask before each call
    selection    whether a recorded call may be reused at all
    matching     which recorded call stands for a new one
    writes       whether a call that is not reused could repeat a write
    savings      the count of what was reused

A *write* is a call of a tool that is not a `read`, unless it is known to have done nothing. A fork
*takes one over* when it reuses its outcome, or makes it again under its idempotency key.
"""
