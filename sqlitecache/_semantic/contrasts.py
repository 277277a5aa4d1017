"""English examples of the ways in which a question can turn against one that looks like it.

They only show the embedder each direction, which then holds for other subjects and for every language that it knows.
Each group is one direction, and each of its lines a pair. The subjects vary so that they cancel out.
"""

NEGATIONS = (
    """
    send the letter / don't send the letter
    i want a window seat / i do not want a window seat
    play the video / do not play the video
    it is ready / it is not ready
    the printer works / the printer doesn't work
    we got the results / we haven't got the results
    call me / no need to call me
    which ones are allowed / which ones are not allowed
    """,
    # To deny something negative points another way.
    """
    delete the file / don't delete the file
    stop the timer / do not stop the timer
    cancel the trip / never cancel the trip
    turn off the screen / don't turn off the screen
    i want to leave / i do not want to leave
    the glass is broken / the glass is not broken
    i lost the key / i haven't lost the key
    i was rejected / i wasn't rejected
    """,
)

OPPOSITES = (
    """
    turn on the screen / turn off the screen
    enable the feature / disable the feature
    how do i activate it / how do i deactivate it
    open the window / close the window
    start the timer / stop the timer
    record the show / stop recording the show
    add a name / remove a name
    connect the device / disconnect the device
    book the room / cancel the room
    """,
    """
    increase the speed / decrease the speed
    raise the price / lower the price
    turn up the heat / turn down the heat
    i need more time / i need less time
    what is the maximum / what is the minimum
    """,
    """
    lock the door / unlock the door
    block the number / unblock the number
    freeze the row / unfreeze the row
    hide the list / show the list
    """,
    """
    log in / log out
    import the data / export the data
    when is the arrival / when is the departure
    put the tray in / take the tray out
    """,
    """
    buy a bike / sell a bike
    receive a file / send a file
    borrow a book / lend a book
    """,
    """
    the test passed / the test failed
    my request was approved / my request was refused
    the date is right / the date is wrong
    """,
)

RETRACTIONS = (
    """
    the printer is broken / the printer was broken but it works now
    i lost my keys / i lost my keys but i have found them
    my bag is missing / my bag was missing but i have it now
    i can't open the file / i couldn't open the file but now i can
    the screen is frozen / the screen was frozen, it's fine again
    there is a leak / there was a leak but it has been fixed
    i am stuck / i was stuck but i managed in the end
    """,
    """
    the printer is broken / i thought the printer was broken but it is fine
    i lost my keys / i thought i had lost my keys but here they are
    my bag is missing / i thought my bag was missing, but i was wrong
    there is a leak / false alarm, there is no leak
    the date is wrong / sorry, my mistake, the date is right after all
    """,
    """
    the letter hasn't come / the letter has come, thanks
    where are my results / my results are here now, all good
    the printer doesn't work / the printer works again
    i am still waiting for the bus / the bus has finally turned up
    i can't open the file / i can open the file now, problem solved
    why is the repair taking so long / the repair is done, thank you
    """,
    """
    i need a new key / never mind, i no longer need a new key
    please check the date / no need to check the date any more, thanks
    the screen is frozen / forget what i said about the screen
    my bag is missing / ignore my message about my bag, it is sorted
    """,
)

# Each kind of question is set against the mean of them all, on each subject.
QUESTIONS = (
    "what is {}",
    "how is {} made",
    "how do you make {}",
    "where is {}",
    "when is {}",
    "why is there {}",
    "who has {}",
    "how much is {}",
)
SUBJECTS = ("the exam", "a ticket", "cheese", "the service")
