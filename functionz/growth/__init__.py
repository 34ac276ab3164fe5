"""Turns the words of a request into a verdict: a reused function, a tested draft, or a failure, and perhaps a question.

Start reading at `verdict.find_or_write`. A request takes these steps, which its trace shows under the same names.
It skips ahead when a step finds a function:

    nominate      an earlier answer, or the nearest functions     repeats, reuse.nominees
    try           run them on the examples, or ask the model      reuse.matches, reuse.rule, reuse.model_judgement
    plan          split a request that has several steps          writers.pipelines, writers.builder
    write         have the model write candidates, and vote       writers.writer, writers.vote, adapters
    test          run each candidate on examples and tests        checks.candidate_tests
    dedup         prefer a stored function that behaves alike     reuse.duplicates
    store         save the drafts, and the request's outcome      drafts, outcomes, questions

`functionz.requests.answers` then runs the function, on values that `arguments` reads from the words.

What passes from step to step:

    Requirements  what one new function must do                   requirements
    Candidate     new code that passes the requester's examples   checks.candidates
    Solution      a candidate, with the helpers written for it    writers.builder
    Match         a stored version that serves the request        reuse.matches

Every step gets a `context.RequestContext`, which keeps the trace and the budget and calls the model. Its `bench`
runs code in the sandbox. `prompt_templates` renders prompts, and `model_replies` reads what the model answers.

`failures` remembers what the model could not write. A reply begins at `follow_ups`, which leads back here or on to
`changes`. That and `repairs` draft a function's next version, with the rules in `revisions`.

The `tools` writer, in `functionz.agents`, can take the place of plan and write. It reads a request's texts through
`readings`, and `writers.submissions` judges its code.

The other kinds of request are `saves`, `descriptions` and `invented_tasks`. `tidy` proposes what to retire.
"""
