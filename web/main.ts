document.body.append('sameworld')
